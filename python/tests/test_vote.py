import asyncio
import json
import math
from decimal import Decimal
from fractions import Fraction

import pytest
from langchain_core.messages import AIMessage
from openai.types.chat import ChatCompletion

from arbiterd import Arbiter, Escalated, FailedSample, NotCommitted, Target, UsageError, Verdict
from support import codes, completion, reply


def test_majority_commits_with_its_tally(arb):
    vote = arb.vote([reply("42"), reply("41"), reply(" 42\n")])
    assert (vote.verdict, vote.value, vote.tally) == (Verdict.COMMIT, "42", [("42", 2), ("41", 1)])


def test_async_vote(arb):
    assert asyncio.run(arb.avote([reply("42") for _ in range(3)])).value == "42"


def test_one_cached_response_is_one_vote(arb):
    vote = arb.vote([reply("42", "same")] * 5)
    assert vote.verdict is Verdict.REEXPAND
    with pytest.raises(NotCommitted, match="cache") as refusal:
        _ = vote.value
    assert "CORRELATED_VOTES" in codes(refusal.value.decision)


def test_the_providers_id_shows_a_replay_behind_fresh_langchain_ids(arb):
    answers = [AIMessage("42", id=f"lc_run-{i}", response_metadata={"id": "same"}) for i in range(3)]
    assert "CORRELATED_VOTES" in codes(arb.vote(answers).decision)


@pytest.mark.parametrize("answer", ["42", AIMessage("42"), {"id": "7", "total": 42}])
def test_no_sample_id_is_made_up(arb, answer):
    assert arb.vote([answer] * 3).verdict is Verdict.PROVISIONAL


def test_plain_values_with_ids(arb):
    assert arb.vote([{"a": 1.0}, {"a": 1}, {"a": 2}], sample_ids=["x", "y", "z"]).value == {"a": 1}


def test_choices_of_one_openai_completion_are_samples(arb):
    choices = [
        {"index": i, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
        for i, text in enumerate(["Paris", "PARIS", "Lyon"])
    ]
    completion = ChatCompletion(id="c", object="chat.completion", created=0, model="m", choices=choices)
    assert arb.vote(completion, match="text").value == "PARIS"
    assert arb.vote(completion.choices, match="text").value == "PARIS"
    # Nothing shows whether these came from three responses or from one.
    assert arb.vote([completion.choices[0]] * 3).verdict is Verdict.PROVISIONAL


def test_fences_and_key_order_do_not_split_a_vote(arb):
    texts = ['```json\r\n{"a": 1, "b": 2}\r\n```', '{"b":2.0,"a":1}', '```JSON\n{"a":1,"b":2}```']
    assert arb.vote(map(reply, texts)).decision.count.support == 3


def test_long_numbers_that_differ_stay_different(arb):
    texts = [f'{{"id": 1234567890123456789012345678901234.{digit}}}' for digit in "123"]
    assert arb.vote(map(reply, texts)).verdict is Verdict.REEXPAND


def test_tool_call_ids_do_not_split_a_vote(arb):
    answers = [
        AIMessage(f"thought {i}", id=f"m{i}", tool_calls=[{"name": "pay", "args": {"n": 1}, "id": f"c{i}"}])
        for i in range(3)
    ]
    assert arb.vote(answers).value == [{"name": "pay", "args": {"n": 1}}]


def test_errors_keep_their_seats(arb):
    vote = arb.vote([reply("1"), reply("one"), TimeoutError()], extract=int)
    assert (vote.verdict, vote.decision.count.replicas, vote.tally) == (Verdict.REEXPAND, 3, [(1, 1)])


@pytest.mark.parametrize(
    ("answers", "options", "message"),
    [
        ([], {}, "answers is empty"),
        ("42", {}, "must be a list"),
        (["a"], {"sample_ids": ["x", "y"]}, "2 ids for 1"),
        (["a"], {"match": "fuzzy"}, "match is 'fuzzy'"),
        ([object()], {}, "cannot compare"),
        (["a"], {"lead": True}, "lead is True"),
        (["a"], {"run_id": "a\nb"}, "run_id is"),
        (["a"], {"targets": [[], []]}, "2 lists for 1"),
        (["a"], {"targets": [Target("to", "a")]}, "a list of targets for each answer"),
        (["a"], {"targets": lambda value: [value]}, "targets gave a str"),
    ],
)
def test_mistakes_are_named(arb, answers, options, message):
    with pytest.raises(UsageError, match=message):
        arb.vote(answers, **options)


def test_shadow_mode_passes_the_majority_and_reports(daemon, decisions):
    with Arbiter(daemon.address, shadow=True, on_decision=decisions.append) as arb:
        vote = arb.vote([reply("42", "same")] * 3)
    assert (vote.value, vote.verdict) == ("42", Verdict.REEXPAND)
    assert "CORRELATED_VOTES" in codes(decisions[0])


def test_shadow_mode_counts_what_a_plain_majority_would(daemon):
    cut_off = [completion({"text": "1", "stop": "length"}) for _ in range(2)]
    with Arbiter(daemon.address, shadow=True) as arb:
        assert arb.vote([reply("12"), *cut_off]).value == "1"
        assert arb.vote(map(reply, ["3", "1/2", "0.5"]), match="answer").value == "1/2"


def test_fractions_compare_by_value(arb):
    vote = arb.vote(map(reply, ["1/3", "2/6", "0.3333333333333333"]), extract=Fraction)
    assert (vote.value, vote.decision.count.support) == (Fraction(1, 3), 2)
    assert arb.vote([Fraction(3, 4), 0.75, Decimal(".750")], sample_ids=[*"abc"]).decision.count.support == 3


@pytest.mark.parametrize("value", [math.nan, -math.inf, Decimal("NaN"), {"usd": [math.nan]}, '{"usd": NaN}'])
def test_a_value_that_is_no_value_has_no_vote(arb, value):
    with pytest.raises(NotCommitted) as raised:
        _ = arb.vote([value] * 3, sample_ids=[*"abc"]).value
    assert isinstance(raised.value.__cause__, FailedSample)


@pytest.mark.parametrize("extract", [None, json.loads])
def test_one_runaway_reply_does_not_stop_the_vote(arb, extract):
    assert (
        arb.vote(map(reply, ["[" * 600 + "]" * 600, "[]", "[]"]), extract=extract).decision.count.support == 2
    )


def test_data_that_holds_a_message_is_voted_on_whole(arb):
    answers = [{"message": {"role": "assistant", "content": "ok"}, "amount": n} for n in range(3)]
    assert "TIE" in codes(arb.vote(answers, sample_ids=[*"abc"]).decision)


def test_escaping_does_not_join_values(arb):
    assert "TIE" in codes(arb.vote(["\ud800", "\\ud800", "x"], sample_ids=[*"abc"]).decision)


@pytest.mark.parametrize("last", [{"id": "AB"}, "I cannot say."])
def test_the_daemons_text_match_does_not_join_data(start, last):
    with Arbiter(start("--value-match=text").address) as arb:
        assert "TIE" in codes(arb.vote([{"id": "aB"}, {"id": "ab"}, last], sample_ids=[*"abc"]).decision)


def test_a_committed_value_cannot_be_changed_through_an_alias(arb):
    answers = [{"amount": 9} for _ in range(3)]
    vote = arb.vote(answers, sample_ids=[*"abc"])
    for alias in (*answers, vote.value, vote.tally[0][0]):
        alias["amount"] = 900
    assert vote.value == {"amount": 9}


def test_the_policy_takes_a_lead_and_checks_in_any_letter_case(daemon):
    with Arbiter(daemon.address, enforce=["Excess_margin"]) as arb:
        assert "EXCESS_MARGIN" in codes(arb.vote(map(reply, "aaa")).decision)
    with Arbiter(daemon.address, lead=1) as arb:
        assert arb.vote(map(reply, "aabcd")).value == "a"


def test_prose_that_cannot_agree_is_named(arb):
    letters = [f"Dear customer, order {n} is on its way, and should reach you soon." for n in range(3)]
    with pytest.raises(NotCommitted, match=r"prose.*extract"):
        _ = arb.vote(map(reply, letters)).value


def test_targets_may_be_worked_out_from_the_value(arb):
    def targets(value):
        return [Target("pay.to", value["to"], vouched=value["to"] == "mine", origin="an email")]

    def vote(text):
        return arb.vote([reply(text) for _ in range(3)], extract=json.loads, targets=targets)

    assert vote('{"to": "mine"}').value == {"to": "mine"}
    with pytest.raises(Escalated, match=r"DE89.*an email"):
        _ = vote('{"to": "DE89"}').value
    assert vote('{"account": "DE89"}').tally == []


def test_the_daemon_hears_the_run_and_the_cost(start, tmp_path):
    daemon = start("--decision-log", tmp_path / "log")
    with Arbiter(daemon.address) as arb:
        vote = arb.vote([completion({"text": "42", "tokens": 7}) for _ in range(3)], run_id="order-A7")
    assert (vote.samples, vote.model_calls, vote.tokens) == (3, 3, 21)
    assert daemon.metric("arbiter_branch_tokens_total") == 21
    daemon.process.terminate()
    daemon.process.wait()
    assert "order-A7" in (tmp_path / "log").read_text()
