"""Plays votes.json and asks.json of testdata/conformance, whose format is in the README beside them."""

import itertools

import pytest
from conformance import key_of

from arbiterd import Arbiter, NotCommitted, Target
from support import codes, completion, conformance_cases, numbered


def options_of(case):
    options = {name: case[name] for name in ("match", "lead", "max_branches") if name in case}
    return options | {"extract": key_of(case)}


def response(entry, number):
    return ConnectionError(entry["fail"]) if "fail" in entry else completion(numbered(entry, number))


def model(entries):
    numbers = itertools.count()

    def call(_):
        number = next(numbers)
        result = response(entries[min(number, len(entries) - 1)], number)
        if isinstance(result, Exception):
            raise result
        return result

    return call


def check(vote, case):
    expected = dict(case["expect"])
    assert set(expected.pop("findings", ())) <= codes(vote.decision)
    tally = [support for _, support in vote.tally]
    got = {"verdict": vote.verdict, "tally": tally, "samples": vote.samples, "tokens": vote.tokens}
    if expected["verdict"] == "COMMIT" or case.get("shadow"):
        got |= {"value": vote.value, "reply": vote.reply}
    else:
        with pytest.raises(NotCommitted):
            _ = vote.value
    assert {name: got[name] for name in expected} == expected


@pytest.fixture
def arb(daemon, start, case):
    daemon = start(*case["daemon"]) if "daemon" in case else daemon
    with Arbiter(daemon.address, shadow=case.get("shadow", False)) as arbiter:
        yield arbiter


@conformance_cases("votes")
def test_votes(arb, case):
    answers = [response(entry, number) for number, entry in enumerate(case["answers"])]
    targets = [[Target(**each) for each in entry.get("targets", ())] for entry in case["answers"]]
    check(arb.vote(answers, targets=targets, **options_of(case)), case)


@conformance_cases("asks")
def test_asks(arb, case):
    check(arb.ask([model(entries) for entries in case["models"]], "question", **options_of(case)), case)
