"""Plays steps.json and drafts.json of testdata/conformance, whose format is in the README beside them.

It works with any driver of the machine. Its functions keep no state but `effects`, and each gets its step's
part of the case as its first input, so a worker can register `FUNCTIONS` and run them.
"""

import contextvars
import inspect
import json
import math

from arbiterd import BudgetExhausted, EffectFailed, Escalated, Target, UsageError, pb
from support import codes, completion

UNLIMITED = 10_000
OPTIONS = {
    "replicas": "replicas",
    "budget": "max_calls",
    "volatile": "mask",
    "match": "match",
    "lead": "lead",
    "memoize": "memoize",
    "max_faults": "max_faults",
    "quorum": "quorum",
    "fault_domains": "fault_domain",
}


class BranchFailed(Exception):
    pass


ERRORS = {
    "budget": (BudgetExhausted, ""),
    "escalated": (Escalated, ""),
    "prose": (Escalated, "prose"),
    "usage": (UsageError, ""),
    "effect": (EffectFailed, ""),
    "branch": (BranchFailed, ""),
}

effects = []
_call = contextvars.ContextVar("call")


def get(**_):
    if "raises" in _call.get():
        raise OSError(_call.get()["raises"])
    return _call.get()["returns"]


def pay(action):
    if "raises" in action:
        raise OSError(action["raises"])
    effects.append(action)


def last_line(text):
    return text.splitlines()[-1]


def computed(text):
    return f"length={len(text)}"


def key_of(spec):
    return next((key for key in (last_line, computed) if spec.get(key.__name__)), None)


def filled(entry, inputs, number=0, from_state=None):
    words = "+".join(str(each).split()[0] for each in inputs)
    text = json.dumps(entry).replace("{n}", str(number)).replace("{in}", words)
    return json.loads(text.replace("{from}", str(from_state)))


def branch(recorder, spec, *inputs):
    entry = spec["branches"][min(recorder.index, len(spec["branches"]) - 1)]
    inputs += tuple(recorder.store[action["get"]] for action in entry.get("do", ()) if "get" in action)
    entry = filled(entry, inputs, recorder.index, recorder.from_state)
    for action in entry.get("do", ()):
        _act(recorder, action)
    if "fail" in entry:
        raise BranchFailed(entry["fail"])
    if not entry.get("plain"):
        recorder.sample(completion(entry))
    return math.nan if entry.get("nan") else entry.get("data", entry.get("text"))


def check(recorder, text, spec, *inputs):
    recorder.sample(completion({}))
    return text.split()[0] == filled(spec["check"], inputs)


def given(spec, *inputs):
    """A given step has no recorder in Python, so it shows a sample by returning the response."""
    entry = filled(spec["branches"][0], [_text_of(each) for each in inputs])
    return entry["text"] if entry.get("plain") else completion(entry)


FUNCTIONS = [branch, check, get, pay, last_line, computed]


def _text_of(value):
    return value["choices"][0]["message"]["content"] if isinstance(value, dict) else value


def _act(recorder, action):
    if "call" in action:
        _call.set(action)
        try:
            recorder.call(get, **action["args"])
        except OSError:
            assert "raises" in action
    elif "effect" in action:
        recorder.effect(pay, action)
    elif "put" in action:
        recorder.store[action["put"]] = action["value"]
    elif "sample" in action:
        recorder.sample(action["sample"])
    elif "fork" in action:
        recorder.forked_from(action["fork"], parent=action.get("parent"))
    elif "target" in action:
        recorder.target(Target(**action["target"]))


async def _declare(run, spec, after):
    options = {ours: spec[theirs] for theirs, ours in OPTIONS.items() if theirs in spec}
    if key := key_of(spec):
        options["key"] = key
    if spec.get("kind") == "given":
        step = run.given(spec["name"], given, after=after)
        step = await step if inspect.isawaitable(step) else step
        if "do" not in spec["branches"][0]:
            return step
        after = [after[0], step]  # With no recorder of its own, it can act only through a step that follows.
    if spec.get("kind") == "draft":
        return await run.adraft(
            spec["name"], branch, after=after, check=spec.get("check") and check, **options
        )
    return await run.astep(spec["name"], branch, after=after, **options)


async def play(run, case):
    """Plays a case on a run whose budget is the case's, or else UNLIMITED. Returns what came of it."""
    budget, steps = run._machine.calls_left, {}
    try:
        for spec in case["steps"]:
            own, after = run.given("spec", spec), [steps[name] for name in spec.get("after", ())]
            for _ in range(spec.get("repeat", 1)):
                step = steps[spec["name"]] = await _declare(run, spec, [own, *after])
                after = [step]
            if spec.get("kind") != "draft" or "check" in spec or spec is case["steps"][-1]:
                got = {"value": step.value, "model_calls": step.model_calls, "tokens": step.tokens}
    except tuple(kind for kind, _ in ERRORS.values()) as error:
        fits = [
            name for name, (kind, words) in ERRORS.items() if isinstance(error, kind) and words in str(error)
        ]
        decision = getattr(error, "decision", None) or pb.Decision()
        verdict = pb.Verdict.Name(decision.verdict).removeprefix("VERDICT_")
        got = {"errors": fits, "message": str(error), "verdict": verdict, "findings": sorted(codes(decision))}
    return got | {"calls": budget - run._machine.calls_left}


def compare(case, got, store, daemon):
    """Call it once the run is closed. It takes the effects that were carried out."""
    expected = {"effects": [], "store": {}} | case["expect"]
    got |= {"effects": effects[:], "store": store}
    effects.clear()
    if "error" in expected:
        assert expected.pop("error") in got.get("errors", ()), got
        assert set(expected.pop("findings", ())) <= set(got["findings"]), got
    else:
        assert "errors" not in got, got
    got["metrics"] = {name: daemon.metric(name) for name in expected.get("metrics", ())}
    assert {name: got[name] for name in expected} == expected, got
