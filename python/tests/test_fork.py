"""A client across a fork and at exit. Each case has a process of its own, since gRPC can crash."""

import subprocess
import sys

import pytest

from support import ROOT

PROGRAM = """
import multiprocessing, sys, threading, uuid
from arbiterd import Arbiter, ArbiterError

arb = Arbiter(sys.argv[1])
run = arb.run()
done = threading.Event()

def vote():
    return arb.vote(["1"] * 3, sample_ids=["a", "b", "c"]).value

def step():
    return run.step("s", lambda recorder: recorder.sample(uuid.uuid4().hex) and "1").value

def keep_voting():
    while not done.is_set():
        assert vote() == "1"

def in_child():
    try:
        return vote() + step()
    except ArbiterError as error:
        return type(error).__name__

{before}
outcomes = set()
for _ in range(5):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        outcomes.add(pool.apply_async(in_child).get(20))
done.set()
print(*outcomes, vote() + step())
"""


@pytest.mark.parametrize(
    ("before", "fork_support", "outcome"),
    [
        ("vote()", None, "11"),
        ("step()", None, "11"),
        ("threading.Thread(target=keep_voting).start()", None, "11"),
        ("", "0", "11"),
        ("vote()", "0", "Unreachable"),
    ],
)
def test_a_child_works_or_fails_at_once_and_its_parent_goes_on(daemon, before, fork_support, outcome):
    env = {"PYTHONPATH": str(ROOT / "python/src"), "PYTHONDONTWRITEBYTECODE": "1"}
    if fork_support:
        env["GRPC_ENABLE_FORK_SUPPORT"] = fork_support
    command = [sys.executable, "-c", PROGRAM.format(before=before), daemon.address]
    output = subprocess.run(
        command, env=env, stdout=subprocess.PIPE, text=True, check=True, timeout=60
    ).stdout
    assert output.split() == [outcome, "11"]


STRAGGLERS = """
import sys, time, uuid
from arbiterd import Arbiter

def step(recorder, seconds):
    time.sleep(seconds if recorder.index == 0 else 0)
    recorder.sample({"id": uuid.uuid4().hex, "object": "chat.completion", "usage": {"total_tokens": 10},
                     "choices": [{"message": {"role": "assistant", "content": "1"}}]})
    return "1"

run = Arbiter(sys.argv[1]).run()
for seconds in (600, *(n / 50 for n in range(19))):
    run.step("s", step, after=[run.given("seconds", seconds)], keep_stragglers=seconds > 0.2)
"""


def test_a_process_exits_cleanly_and_reports_the_stragglers_that_end_in_time(start):
    daemon = start()
    env = {"PYTHONPATH": str(ROOT / "python/src"), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-c", STRAGGLERS, daemon.address]
    ended = subprocess.run(command, env=env, capture_output=True, text=True, check=True, timeout=60)
    assert (ended.stderr, daemon.metric("arbiter_branch_tokens_total")) == ("", 590)
