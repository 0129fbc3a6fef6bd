"""The task graph examples, and the evaluation of lanes, run as a user would run them."""

import gzip
import json
import subprocess
import sys

from support import ROOT


def run(program, *arguments):
    command = [sys.executable, ROOT / program, *arguments]
    environment = {"PYTHONPATH": str(ROOT / "python/src"), "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True, env=environment
    ).stdout.splitlines()


def test_the_invoices_are_paid_right_and_once(daemon):
    lines = run("examples/python/invoices.py", daemon.address)
    assert [line for line in lines if line.startswith("pay(")] == ["pay(730) is carried out"]
    assert "we have paid you 730." in lines[-1]


def test_the_search_reaches_its_goal_past_a_stale_checkpoint(start):
    daemon = start()
    assert run("examples/python/tree_search.py", daemon.address)[-1].endswith("reaches 152")
    assert [daemon.metric(f"arbiter_{name}_total") for name in ("steps", "contaminated_steps")] == [5, 1]


def test_the_evaluation_counts_what_lanes_gain(daemon, tmp_path):
    # Each question has one wrong answer in twelve, which only a single draft can pass on.
    answers = [(question, n > 0) for question in range(40) for n in range(12)]
    rows = [{"question": q, "model": "m", "value": str(right), "correct": right} for q, right in answers]
    path = tmp_path / "samples.jsonl.gz"
    path.write_bytes(gzip.compress("\r\n\r\n".join(map(json.dumps, rows)).encode("utf-8-sig")))
    table = [line.split(" | ") for line in run("python/evaluation/recorded_lanes.py", path, daemon.address)]
    one, lanes = table[2:4]
    assert (one[2], lanes[2], lanes[3]) == ("40 (100.0%)", "40 (100.0%)", "0 (0.0%)")
    assert one[3] != "0 (0.0%)"
