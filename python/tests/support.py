"""A real daemon, and stand-ins for models."""

import itertools
import json
import os
import subprocess
import threading
import urllib.request
import uuid
from pathlib import Path

import pytest

from arbiterd import pb

ROOT = Path(__file__).parents[2]


class Daemon:
    def __init__(self, binary, *flags, listen="127.0.0.1:0"):
        command = [binary, "--listen", listen, "--admin-listen", "127.0.0.1:0", *map(str, flags)]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env={"PATH": os.defpath})
        entry = json.loads(self.process.stderr.readline())
        assert entry["msg"] == "listening", entry
        self.address, self.admin = entry["api"], entry["admin"]
        threading.Thread(target=self.process.stderr.read, daemon=True).start()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def metric(self, series):
        with urllib.request.urlopen(f"http://{self.admin}/metrics") as response:
            lines = response.read().decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(series))


def reply(text, response_id=None):
    """An OpenAI-style completion."""
    message = {"role": "assistant", "content": text}
    return {
        "object": "chat.completion",
        "id": response_id or str(uuid.uuid4()),
        "choices": [{"message": message}],
    }


def conformance_cases(*names, unless=None):
    files = [ROOT / f"testdata/conformance/{name}.json" for name in names]
    cases = [case for file in files for case in json.loads(file.read_text()) if unless not in case]
    return pytest.mark.parametrize("case", cases, ids=[case["name"] for case in cases])


def numbered(entry, number):
    return json.loads(json.dumps(entry).replace("{n}", str(number)))


def completion(entry):
    """The completion that a reply of a conformance case stands for."""
    choice = {
        "message": {"role": "assistant", "content": entry.get("text", "")},
        "finish_reason": entry.get("stop", "stop"),
    }
    tokens = 0 if entry.get("cached") else entry.get("tokens")
    return {
        "object": "chat.completion",
        "id": entry.get("id", f"chatcmpl-{uuid.uuid4().hex}"),
        "choices": [choice],
        "usage": None if tokens is None else {"total_tokens": tokens},
    }


def script(*moves):
    """A step function whose nth call makes the nth move, the last one repeated.

    A move is a value to vote for, or a function to run in the step function's place.
    """
    turns = itertools.count()

    def function(recorder, *inputs):
        move = moves[min(next(turns), len(moves) - 1)]
        recorder.sample(reply(""))
        return move(recorder, *inputs) if callable(move) else move

    return function


def codes(decision):
    return {pb.FindingCode.Name(each.code).removeprefix("FINDING_CODE_") for each in decision.findings}
