import asyncio

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from openai.types.chat import ChatCompletion

from arbiterd import Arbiter, NotCommitted, UsageError, Verdict, from_messages
from support import codes, reply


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


def openai_transcript(n, result):
    call = {"id": f"c{n}", "type": "function", "function": {"name": "price", "arguments": '{"sku": 7}'}}
    return [
        {"role": "user", "content": "Price?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": f"c{n}", "content": result},
        {"role": "assistant", "content": "12"},
    ]


def langchain_transcript(n, result):
    return [
        HumanMessage("Price?"),
        AIMessage("", id=f"a{n}", tool_calls=[{"name": "price", "args": {"sku": 7}, "id": f"c{n}"}]),
        ToolMessage(result, tool_call_id=f"c{n}"),
        AIMessage("12", id=f"b{n}"),
    ]


def test_transcripts_of_either_style_vote_together(arb):
    options = {"read_only": ["price"], "mask": ["at"]}
    branches = [
        from_messages(openai_transcript(0, '{"usd": 12, "at": 0}'), sample_ids=["r0"], **options),
        from_messages(langchain_transcript(1, '{"at": 1, "usd": 12}'), **options),
        from_messages(langchain_transcript(2, '{"at": 2, "usd": 12}'), **options),
    ]
    assert arb.vote(branches).tally == [("12", 3)]
    assert arb.vote(branches).value == "12"


def test_transcripts_that_saw_different_results_are_void(arb):
    branches = [from_messages(langchain_transcript(n, str(n)), read_only=["price"]) for n in range(3)]
    assert "HISTORY_DIVERGED" in codes(arb.vote(branches).decision)


def test_a_tool_that_may_write_leaves_the_ledger_unknown(arb):
    branches = [from_messages(langchain_transcript(n, "12")) for n in range(3)]
    assert codes(arb.vote(branches).decision) == {"LEDGER_UNKNOWN"}


def test_a_transcript_with_a_stray_result_is_refused():
    with pytest.raises(UsageError, match="'c9' answers no call"):
        from_messages([*langchain_transcript(0, "12"), ToolMessage("x", tool_call_id="c9")])
