"""Plays testdata/conformance/steps.json, whose format is in the README beside it."""

import itertools
import math
import threading

import pytest

from arbiterd import Arbiter, BudgetExhausted, EffectFailed, Escalated, Target, UsageError, pb
from support import codes, completion, conformance_cases, numbered

UNLIMITED = 10_000
OPTIONS = {
    "replicas": "replicas",
    "budget": "max_calls",
    "volatile": "mask",
    "match": "match",
    "lead": "lead",
}


class BranchFailed(Exception):
    pass


ERRORS = {
    "budget": (BudgetExhausted, None),
    "escalated": (Escalated, None),
    "prose": (Escalated, "prose"),
    "usage": (UsageError, None),
    "effect": (EffectFailed, None),
    "branch": (BranchFailed, None),
}


class Player:
    def __init__(self):
        self.effects, self.store, self.steps = [], {}, {}
        self._tools, self._action = {}, threading.local()

    def play(self, run, spec):
        options = {ours: spec[theirs] for theirs, ours in OPTIONS.items() if theirs in spec}
        if spec.get("last_line"):
            options["key"] = lambda text: text.splitlines()[-1]
        after = [self.steps[name] for name in spec.get("after", ())]
        for _ in range(spec.get("repeat", 1)):
            function = self._function(spec["branches"])
            step = run.step(
                spec["name"], function, after=after, memoize=spec.get("memoize", False), **options
            )
            self.steps[spec["name"]], after = step, [step]
        return step

    def _function(self, entries):
        numbers = itertools.count()

        def function(recorder, *_):
            number = next(numbers)
            entry = numbered(entries[min(number, len(entries) - 1)], number)
            for action in entry.get("do", ()):
                self._act(recorder, action)
            if "fail" in entry:
                raise BranchFailed(entry["fail"])
            recorder.sample(completion(entry))
            return math.nan if entry.get("nan") else entry.get("data", entry.get("text"))

        return function

    def _act(self, recorder, action):
        if "call" in action:
            self._action.now = action
            try:
                recorder.call(self._tool(action["call"], self._read), **action["args"])
            except OSError:
                assert "raises" in action
        elif "effect" in action:
            recorder.effect(self._tool(action["effect"], self._change), action)
        elif "put" in action:
            recorder.store[action["put"]] = action["value"]
        elif "sample" in action:
            recorder.sample(action["sample"])
        else:
            recorder.target(Target(**action["target"]))

    def _tool(self, name, body):
        def tool(*args, **kwargs):
            return body(*args, **kwargs)

        tool.__name__ = name
        return self._tools.setdefault(name, tool)

    def _read(self, **_):
        if "raises" in self._action.now:
            raise OSError(self._action.now["raises"])
        return self._action.now["returns"]

    def _change(self, action):
        if "raises" in action:
            raise OSError(action["raises"])
        self.effects.append(action)


@conformance_cases("steps")
def test_steps(daemon, start, case):
    daemon = start(*case["daemon"]) if "daemon" in case else daemon
    expected, player, got = dict(case["expect"]), Player(), {}
    arb = Arbiter(daemon.address, shadow=case.get("shadow", False))
    with arb, arb.run(store=player.store, max_calls=case.get("run_budget", UNLIMITED)) as run:

        def play():
            return [player.play(run, spec) for spec in case["steps"]][-1]

        if "error" in expected:
            kind, message = ERRORS[expected.pop("error")]
            with pytest.raises(kind, match=message) as raised:
                play()
            if "verdict" in expected:
                got["verdict"] = pb.Verdict.Name(raised.value.decision.verdict).removeprefix("VERDICT_")
                assert set(expected.pop("findings", ())) <= codes(raised.value.decision)
        else:
            step = play()
            got = {"value": step.value, "model_calls": step.model_calls, "tokens": step.tokens}
    expected = {"effects": [], "store": {}} | expected
    # A straggler may be cancelled before its function starts, so the branches are counted by the run.
    calls = case.get("run_budget", UNLIMITED) - run._graph.calls_left
    got |= {"effects": player.effects, "store": player.store, "calls": calls}
    assert {name: got[name] for name in expected} == expected
