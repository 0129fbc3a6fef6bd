"""The example, started and answered with the commands that its page gives."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from fleet import free_port

from support import ROOT


def test_the_example_runs_as_its_page_says():
    port = free_port()
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "python/src"),
        "TEMPORAL_PORT": str(port),
        "TEMPORAL_ADDRESS": f"127.0.0.1:{port}",
        "ARBITERD_PORT": str(free_port()),
    }
    page = (ROOT / "docs/temporal.md").read_text()
    review = next(
        block for block in re.findall(r"```sh\n(.*?)```", page, re.DOTALL) if "arbiter_approve" in block
    )
    options = {
        "cwd": ROOT,
        "env": environment,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
        "text": True,
    }

    example = subprocess.Popen(["examples/temporal/run"], start_new_session=True, **options)
    try:
        output = ""
        while "waits for review" not in output:
            output += (line := example.stdout.readline())
            assert line, output
        answered = subprocess.run(["bash", "-ec", review], timeout=60, **options)
        assert answered.returncode == 0, answered.stdout
        output += example.communicate(timeout=60)[0]
    finally:
        if example.poll() is None:
            os.killpg(example.pid, signal.SIGKILL)

    assert "GB29NWBK60161331926819" in answered.stdout
    assert "invoice-1: paid 480 to DE89370400440532013000" in output
    assert "invoice-2: paid 480 to GB29NWBK60161331926819" in output
    assert "payments in the ledger: 2" in output
