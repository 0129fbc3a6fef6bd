"""A reply or transcript in any format is read or refused. It is never a blank or an arbitrary value."""

import dataclasses
import typing

import pytest
from anthropic.types.beta import BetaContentBlock
from google.genai.interactions import Interaction
from langchain_core.messages import AIMessage
from openai.types.chat import ChatCompletionChunk
from providers import chat, fresh, generated

from arbiterd import NotCommitted, UsageError, from_messages
from support import codes


def text(said):
    return {"type": "text", "text": said}


def pay(amount):
    return {"type": "function_call", "id": fresh(""), "name": "pay", "arguments": {"usd": amount}}


def interaction(*steps, status="completed"):
    if "steps" in Interaction.model_fields:
        steps = [{"type": "model_output", "content": [s]} if s["type"] == "text" else s for s in steps]
    held = {"steps" if "steps" in Interaction.model_fields else "outputs": list(steps)}
    usage = {"total_tokens": 10}
    return Interaction.model_validate(
        {"id": fresh(""), "status": status, "model": "m", "usage": usage} | held
    )


def test_an_interaction_is_read(arb):
    thought = {"type": "thought", "signature": "s", "summary": [text("Let me see.")]}
    vote = arb.vote([interaction(thought, text(said)) for said in ("13", "12", "12")])
    assert (vote.value, vote.tally, vote.tokens) == ("12", [("12", 2), ("13", 1)], 30)

    calls = [interaction(text("Paying."), pay(usd), status="requires_action") for usd in (13, 12, 12)]
    for answers in (calls, [each.model_dump(mode="json", exclude_none=True) for each in calls]):
        assert arb.vote(answers).tally[0] == ([{"name": "pay", "args": {"usd": 12}}], 2)


@pytest.mark.parametrize("status", ["in_progress", "failed", "incomplete", "budget_exceeded", "napping"])
def test_an_unfinished_interaction_has_no_vote(arb, status):
    steps = [{"type": "model_output", "content": [text("12")]}]
    assert arb.vote([{"id": fresh(""), "status": status, "steps": steps} for _ in range(3)]).tally == []


def test_what_an_interaction_was_sent_is_not_its_answer(arb):
    earlier = [
        {"type": "model_output", "content": [text("Of what?")]},
        {"type": "user_input", "content": "Jam"},
    ]
    steps = [*earlier, {"type": "model_output", "content": [text("12")]}]
    assert (
        arb.vote([{"id": fresh(""), "status": "completed", "steps": steps} for _ in range(3)]).value == "12"
    )


def interaction_steps(n, result, answer):
    return [
        {"type": "user_input", "content": [text("Price?")]},
        {"type": "thought", "signature": fresh("")},
        {"type": "function_call", "id": f"c{n}", "name": "price", "arguments": {"sku": 7}},
        {"type": "function_result", "call_id": f"c{n}", "name": "price", "result": result},
        {"type": "model_output", "content": [text(answer)]},
    ]


def opentelemetry(n, result, answer, member="response"):
    call = {"type": "tool_call", "id": f"c{n}", "name": "price", "arguments": {"sku": 7}}
    said = [{"type": "reasoning", "content": f"Step {n}."}, {"type": "text", "content": answer}]
    return [
        {"role": "user", "parts": [{"type": "text", "content": "Price?"}]},
        {"role": "assistant", "parts": [call]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": f"c{n}", member: result}]},
        {"role": "assistant", "parts": said, "finish_reason": "stop"},
    ]


def results_under_another_name(n, result, answer):
    return opentelemetry(n, result, answer, member="payload")


@pytest.mark.parametrize("make", [interaction_steps, opentelemetry, results_under_another_name])
def test_a_transcript_is_read(arb, make):
    def vote(results, answers):
        transcripts = map(make, range(3), results, answers)
        return arb.vote([from_messages(t, sample_ids=[fresh("")], read_only=["price"]) for t in transcripts])

    assert vote("aaa", ["13", "12", "12"]).tally == [("12", 2), ("13", 1)]
    assert "HISTORY_DIVERGED" in codes(vote("abc", ["12"] * 3).decision)


def test_prompts_in_opentelemetrys_format_are_compared(arb):
    def branch(n):
        asked = {"role": "user", "parts": [{"type": "text", "content": f"Price of {n}?"}]}
        return from_messages([asked, opentelemetry(n, "", "12")[-1]], sample_ids=[fresh("")])

    assert "PARENTS_DIVERGED" in codes(arb.vote(map(branch, range(3))).decision)


def test_a_spoken_reply_is_its_transcript(arb):
    audio = {"id": "a", "data": "", "expires_at": 1, "transcript": "12"}
    assert arb.vote([chat({"audio": audio}) for _ in range(3)]).value == "12"


def test_a_reply_that_carries_an_error_has_no_vote(arb):
    with pytest.raises(NotCommitted):
        _ = arb.vote([chat({"content": "12"}, error={"code": 502}) for _ in range(3)]).value


@dataclasses.dataclass
class Part:
    content: str


def assistant(*blocks, **members):
    return {"role": "assistant", "content": [text("Here it is:"), *blocks]} | members


MESSAGES = {
    "a new block": assistant({"type": "json", "json": {"usd": 12}}),
    "a block with no type": assistant({"citationsContent": {"content": [{"text": "12"}]}}),
    "an object for a block": assistant(Part("12")),
    "text that is no string": assistant({"type": "text", "text": {"value": "12"}}),
    "text under another name": {"role": "assistant", "text": "12"},
    "content that is one object": {"role": "assistant", "content": {"content_type": "text", "parts": ["12"]}},
    "calls under another name": assistant(toolCalls=[{"toolName": "pay", "args": {"usd": 12}}]),
    "blocks beside the content": assistant(blocks=[{"block_type": "tool_call", "tool_name": "pay"}]),
    "a name under another name": assistant(tool_calls=[{"tool_name": "pay", "arguments": {"usd": 12}}]),
    "arguments under another name": assistant(tool_calls=[{"name": "pay", "parameters": {"usd": 12}}]),
    "nothing that LangChain read": AIMessage([{"type": "json", "json": {"usd": 12}}]),
}
RESPONSES = {
    "a chunk": ChatCompletionChunk(
        id="c",
        object="chat.completion.chunk",
        created=1,
        model="m",
        choices=[{"index": 0, "delta": {"content": "1"}}],
    ),
    "Ollama's generate": {"model": "m", "response": "12", "done": True, "eval_count": 3},
    "Cohere's first API": {"generation_id": "g", "text": "12", "finish_reason": "MAX_TOKENS"},
    "Pydantic AI": {"kind": "response", "parts": [Part("12")], "usage": {"input_tokens": 7}},
    "a new part of Gemini's": generated({"text": "Here:"}).model_dump(exclude_none=True)
    | {"candidates": [{"content": {"parts": [{"hologram": "12"}]}, "finish_reason": "STOP"}]},
}


@pytest.mark.parametrize("kind", MESSAGES | RESPONSES)
def test_a_reply_that_is_not_read_is_refused(arb, kind):
    answer = (MESSAGES | RESPONSES)[kind]

    def step(recorder):
        recorder.sample(fresh("id-"))
        return answer

    with pytest.raises(UsageError, match="format that is not read"):
        arb.vote([answer] * 3, sample_ids=[*"abc"])
    with pytest.raises(UsageError, match="format that is not read"):
        arb.ask([lambda _: answer], "q")
    with pytest.raises(UsageError, match="format that is not read"), arb.run() as run:
        run.step("s", step)
    with pytest.raises(UsageError):
        from_messages([("user", "Price?"), answer])


def test_a_prompt_in_an_unknown_format_is_compared_whole():
    states = [from_messages([{"role": "user", "text": q}, ("ai", "12")]).parent_state_hash for q in "aab"]
    assert states[0] == states[1] != states[2]


def test_extract_may_read_what_the_client_cannot(arb):
    vote = arb.ask([lambda _: RESPONSES["Ollama's generate"]], "q", extract=lambda made: made["response"])
    assert vote.value == "12"


@pytest.mark.parametrize(
    "data",
    [
        {"id": 7, "done": True, "stop_reason": "flat tire"},
        {"status": "completed", "steps": [{"type": "walk"}], "agent": "Ann"},
        {"model": "Civic", "usage": {"miles": 9}},
        {"model": "Civic", "choices": ["red", "blue"]},
        {"role": "admin", "content": "all"},
    ],
)
def test_data_that_has_a_few_of_those_names_is_a_value(arb, data):
    assert arb.vote([data] * 3, sample_ids=[*"abc"]).value == data


def test_no_block_that_anthropic_lists_is_unknown(arb):
    classes = typing.get_args(typing.get_args(BetaContentBlock)[0])
    kinds = {typing.get_args(each.model_fields["type"].annotation)[0] for each in classes} - {"text"}
    assert "thinking" in kinds
    for kind in kinds:
        answers = [assistant({"type": kind, "name": "n", "tool_use_id": "t"}, id=fresh("")) for _ in range(3)]
        assert arb.vote(answers).decision.count.support == 3, kind


@pytest.mark.parametrize(("stop", "votes"), [("stop", 3), ("length", 0)])
def test_opentelemetrys_list_of_output_messages_votes_only_if_it_is_finished(arb, stop, votes):
    messages = [{"role": "assistant", "parts": [{"type": "text", "content": "12"}], "finish_reason": stop}]
    assert arb.vote([messages] * 3, sample_ids=[*"abc"]).decision.count.support == votes


def test_a_sample_that_is_not_read_is_refused(arb):
    with (
        pytest.raises(UsageError, match=r"a sample \(dict\) is in a format that is not read"),
        arb.run() as run,
    ):
        run.step("s", lambda recorder: recorder.sample(RESPONSES["Ollama's generate"])["response"])
