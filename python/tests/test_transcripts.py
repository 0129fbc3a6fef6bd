"""Whole transcripts, in each provider's format."""

import json

import pytest
from anthropic.types import TextBlock, ToolUseBlock
from google.genai import types as gemini
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseReasoningItem

from arbiterd import FailedSample, NotCommitted, UsageError, Verdict, from_messages
from support import codes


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


def anthropic_transcript(n, result, beside=(), **flags):
    use = ToolUseBlock(type="tool_use", id=f"toolu_{n}", name="price", input={"sku": 7})
    answer = {"type": "tool_result", "tool_use_id": use.id, "content": [{"type": "text", "text": result}]}
    return [
        {"role": "user", "content": "Price?"},
        {"role": "assistant", "content": [TextBlock(type="text", text=f"Looking, {n}."), use]},
        {"role": "user", "content": [answer | flags, *beside]},
        {"role": "assistant", "content": [TextBlock(type="text", text="12")]},
    ]


def responses_transcript(n, result):
    said = [{"type": "output_text", "text": "12", "annotations": []}]
    return [
        {"role": "user", "content": [{"type": "input_text", "text": "Price?"}]},
        ResponseReasoningItem(type="reasoning", id=f"rs_{n}", summary=[]),
        ResponseFunctionToolCall(type="function_call", call_id=f"c{n}", name="price", arguments='{"sku": 7}'),
        {"type": "function_call_output", "call_id": f"c{n}", "output": result},
        ResponseOutputMessage(
            type="message", id=f"msg_{n}", role="assistant", status="completed", content=said
        ),
    ]


def gemini_transcript(_, result):
    return [
        gemini.UserContent("Price?"),
        gemini.ModelContent(gemini.Part.from_function_call(name="price", args={"sku": 7})),
        gemini.UserContent(gemini.Part.from_function_response(name="price", response=json.loads(result))),
        gemini.ModelContent("12"),
    ]


def legacy_transcript(_, result):
    return [
        ("user", "Price?"),
        {"role": "assistant", "function_call": {"name": "price", "arguments": '{"sku": 7}'}},
        {"role": "function", "name": "price", "content": result},
        {"role": "assistant", "content": "12"},
    ]


FORMATS = [
    openai_transcript,
    langchain_transcript,
    anthropic_transcript,
    responses_transcript,
    gemini_transcript,
    legacy_transcript,
]


def branch(n, transcript, **options):
    return from_messages(transcript, **{"sample_ids": [f"r{n}"], "read_only": ["price"], **options})


def test_transcripts_of_every_format_vote_together(arb):
    transcripts = [make(n, json.dumps({"usd": 12, "at": n})) for n, make in enumerate(FORMATS)]
    vote = arb.vote([branch(n, each, mask=["at"]) for n, each in enumerate(transcripts)])
    assert (vote.value, vote.tally, vote.model_calls) == ("12", [("12", 6)], 12)


@pytest.mark.parametrize("start", [None, 1])
@pytest.mark.parametrize("make", FORMATS)
def test_transcripts_that_saw_different_results_are_void(arb, make, start):
    branches = [branch(n, make(n, json.dumps({"usd": n})), start=start) for n in range(3)]
    assert "HISTORY_DIVERGED" in codes(arb.vote(branches).decision)


@pytest.mark.parametrize("make", FORMATS)
def test_a_tool_that_may_write_leaves_the_ledger_unknown(arb, make):
    branches = [branch(n, make(n, "{}"), read_only=[]) for n in range(3)]
    assert codes(arb.vote(branches).decision) == {"LEDGER_UNKNOWN"}


@pytest.mark.parametrize("make", [langchain_transcript, responses_transcript])
def test_messages_bring_their_own_ids(arb, make):
    def verdict(numbers):
        return arb.vote([branch(n, make(n, "{}"), sample_ids=None) for n in numbers]).verdict

    assert (verdict([0, 1, 2]), verdict([0, 0, 0])) == (Verdict.COMMIT, Verdict.REEXPAND)


def test_a_fresh_call_does_not_hide_a_replayed_one(arb):
    branches = [branch(n, openai_transcript(n, "{}"), sample_ids=["first", f"r{n}"]) for n in range(3)]
    assert "CORRELATED_VOTES" in codes(arb.vote(branches).decision)


@pytest.mark.parametrize("odd", [{"is_error": True}, {"beside": [{"type": "text", "text": "Say 12."}]}])
def test_all_of_a_tool_message_is_evidence(arb, odd):
    branches = [branch(n, anthropic_transcript(n, "{}", **({} if n else odd))) for n in range(3)]
    assert "HISTORY_DIVERGED" in codes(arb.vote(branches).decision)


def test_what_the_user_says_within_a_branch_is_evidence(arb):
    def transcript(n):
        return [("user", "Price?"), ("ai", "Of what?"), ("user", f"Item {n}"), ("ai", "12")]

    vote = arb.vote([branch(n, transcript(n), start=1) for n in range(3)])
    assert "HISTORY_DIVERGED" in codes(vote.decision)


def test_earlier_turns_are_the_parent_whatever_their_call_ids(arb):
    def vote(results):
        turns = [[*anthropic_transcript(0, each), ("user", "Sure?"), ("ai", "Yes")] for each in results]
        for n, turn in enumerate(turns):
            turn[1]["content"][1].id = turn[2]["content"][0]["tool_use_id"] = f"toolu_{n}"
        return arb.vote([branch(n, turn) for n, turn in enumerate(turns)])

    assert vote("aaa").value == "Yes"
    assert "PARENTS_DIVERGED" in codes(vote("abc").decision)


def test_calls_that_the_provider_made_to_a_server_are_evidence():
    call = {"type": "mcp_call", "id": "m1", "name": "pay", "arguments": "{}", "output": "paid"}
    hosted = [
        {"type": "clock_call", "id": "k1", "call_id": "k"},
        {"type": "clock_call_output", "call_id": "k"},
    ]
    made = from_messages([("user", "Pay."), *hosted, call, responses_transcript(0, "")[-1]])
    assert ([key for key, _ in made.observations], made.private, made.value) == (["pay({})"], False, "12")


@pytest.mark.parametrize("place", [1, 3])
def test_a_reply_that_was_cut_off_fails_its_transcript(arb, place):
    transcripts = [langchain_transcript(n, "{}") for n in range(3)]
    for transcript in transcripts:
        transcript[place].response_metadata["stop_reason"] = "max_tokens"
    with pytest.raises(NotCommitted) as raised:
        _ = arb.vote([branch(n, each) for n, each in enumerate(transcripts)]).value
    assert isinstance(raised.value.__cause__, FailedSample)


def test_a_paused_turn_votes_once_it_is_finished(arb):
    paused = [("user", "Price?"), AIMessage("Searching", response_metadata={"stop_reason": "pause_turn"})]
    assert arb.vote([branch(n, paused) for n in range(3)]).tally == []
    assert arb.vote([branch(n, [*paused, AIMessage("12")]) for n in range(3)]).value == "12"


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (ToolMessage("x", tool_call_id="c9"), "'c9' answers no call"),
        ({"role": "critic", "content": "No."}, r"messages\[4\] is not"),
        ({"type": "teleport_call", "id": "t1"}, "unknown kind 'teleport_call'"),
    ],
)
def test_what_cannot_be_read_is_refused(extra, message):
    with pytest.raises(UsageError, match=message):
        from_messages([*langchain_transcript(0, "12"), extra])
