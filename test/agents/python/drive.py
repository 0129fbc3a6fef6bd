"""Runs one agent for each line of JSON on standard input, and writes a line that says what it did."""

import importlib
import json
import os
import sys
import traceback
from typing import Any

from job import Job


def stay_on_loopback(event: str, arguments: tuple[Any, ...]) -> None:
    """Ends the process, because a framework would swallow an exception from its own telemetry."""
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect":
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        print(f"An agent was about to dial {host!r}.", file=sys.stderr, flush=True)
        os._exit(1)


def main() -> None:
    sys.addaudithook(stay_on_loopback)
    reports, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        job = Job(**json.loads(line))
        report: dict[str, Any] = {"paid": job.paid, "answers": job.answers}
        try:
            importlib.import_module(f"on_{job.client}").run(job)
        except Exception as error:
            report["error"] = f"{type(error).__name__}: {error}"
            report["trace"] = traceback.format_exc(limit=-4)
        print(json.dumps(report), file=reports, flush=True)


if __name__ == "__main__":
    main()
