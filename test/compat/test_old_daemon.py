"""The new Python client on the release's daemon. olddaemon_test.go starts both daemons and runs this file."""

import itertools
import os
import uuid

import pytest

from arbiterd import Arbiter, ArbiterError, BudgetExhausted, Target

OLD, NEW = os.environ["OLD_DAEMON"], os.environ["NEW_DAEMON"]
TARGET = Target("pay.to", "DE89", vouched=True)


def fresh_id():
    return uuid.uuid4().hex


def completion():
    """A reply as providers send it, from which the client takes tokens and further ids by itself."""
    message = {"role": "assistant", "content": f"{fresh_id() * 10}\na"}
    return {
        "object": "chat.completion",
        "id": fresh_id(),
        "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
        "usage": {"prompt_tokens": 5, "completion_tokens": 4, "total_tokens": 9},
    }


def vote(address, policy=None, **options):
    with Arbiter(address, **policy or {}) as arb:
        return arb.vote([completion() for _ in range(3)], extract=lambda text: text[-1], **options).value


def ask(address, **options):
    with Arbiter(address) as arb:
        return arb.ask([lambda _: completion()], "q", extract=lambda text: text[-1], **options).value


def step(address, do=lambda _: None, run=None, **options):
    def branch(recorder):
        recorder.sample(fresh_id())
        return do(recorder) or "a"

    with Arbiter(address) as arb, arb.run(**run or {}) as steps:
        return steps.step("q", branch, **options).value


NEW_FEATURES = {
    "a vote's lead": lambda address: vote(address, lead=2),
    "a vote's match": lambda address: vote(address, match="answer"),
    "a vote's target": lambda address: vote(address, targets=lambda _: [TARGET]),
    "a vote's run id": lambda address: vote(address, run_id="r"),
    "a policy's lead": lambda address: vote(address, policy={"lead": 2}),
    "an ask's lead": lambda address: ask(address, lead=3),
    "a step's lead": lambda address: step(address, lead=2),
    "a step's match": lambda address: step(address, match="answer"),
    "a step's target": lambda address: step(address, lambda recorder: recorder.target(TARGET)),
    "a run's id": lambda address: step(address, run={"run_id": "r"}),
}


@pytest.mark.parametrize("feature", NEW_FEATURES)
def test_a_new_feature_fails_clearly(feature):
    assert NEW_FEATURES[feature](NEW) == "a"
    with pytest.raises(ArbiterError, match="upgrade the daemon"):
        NEW_FEATURES[feature](OLD)


def test_a_plain_program_works():
    assert vote(OLD) == "a"
    assert step(OLD, lambda recorder: recorder.sample(completion()) and None) == "a"


def test_a_replay_behind_a_fresh_sample_is_still_refused():
    with pytest.raises(BudgetExhausted):
        step(OLD, lambda recorder: recorder.sample("a cached response") and None)


@pytest.mark.parametrize(
    ("options", "most"), [({}, 9), ({"max_calls": 5}, 5), ({"run": {"max_calls": 4}}, 4)]
)
def test_budgets_still_hold(options, most):
    calls = itertools.count(1)
    with pytest.raises(BudgetExhausted):
        step(OLD, lambda _: str(next(calls)), **options)
    assert next(calls) - 1 <= most
