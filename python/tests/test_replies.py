"""What a reply votes for, checked against the providers' own types."""

import json
import typing

import pytest
from anthropic.types import StopReason
from google.genai import types as gemini
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage
from openai.types import Completion
from openai.types.chat.chat_completion import Choice
from openai.types.responses import ResponseOutputItem, ResponseStatus
from providers import chat, claude, fresh, generated, langchain_openai, output_text, response

from arbiterd import FailedSample, NotCommitted, UsageError
from support import codes

TEXT = {"type": "text", "text": "12"}
FINISHED = {"stop", "tool_calls", "function_call", "completed", "end_turn", "stop_sequence", "tool_use"}
FINISHED |= {"STOP", "FINISH_REASON_UNSPECIFIED"}


def as_is(make):
    return make()


def as_json(make):
    return make().model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False)


def through_langchain(make, **options):
    made = make()
    if isinstance(made, gemini.GenerateContentResponse):
        models = pytest.importorskip("langchain_google_genai.chat_models")
        generation = models._response_to_result(made).generations[0]
        generation.message.response_metadata |= generation.generation_info
        return generation.message.model_copy(update={"id": fresh("lc_run--")})
    if getattr(made, "object", None):
        return langchain_openai(lambda: made, use_responses_api=made.object == "response", **options).invoke(
            "q"
        )
    model = ChatAnthropic(model="m", api_key="unused", base_url="http://127.0.0.1:1", **options)
    result = model._format_output(made)
    return result.generations[0].message.model_copy(update={"response_metadata": result.llm_output})


def through_langchain_v1(make):
    return through_langchain(make, output_version="v1")


@pytest.fixture(params=[as_is, as_json, through_langchain, through_langchain_v1])
def vote(request, arb):
    """Votes on three responses, the nth of which is make(n)."""
    return lambda make, **options: arb.vote([request.param(lambda n=n: make(n)) for n in range(3)], **options)


def failure(vote):
    with pytest.raises(NotCommitted) as raised:
        _ = vote.value
    assert isinstance(raised.value.__cause__, FailedSample)
    return str(raised.value.__cause__)


@pytest.mark.parametrize(
    ("make", "reasons"),
    [
        (
            lambda r: chat({"content": "12"}, stop=r),
            typing.get_args(Choice.model_fields["finish_reason"].annotation),
        ),
        (lambda r: response(output_text("12"), status=r), typing.get_args(ResponseStatus)),
        (lambda r: claude(TEXT, stop=r), typing.get_args(StopReason)),
        (lambda r: generated({"text": "12"}, stop=r), [reason.name for reason in gemini.FinishReason]),
    ],
    ids=["chat", "responses", "anthropic", "gemini"],
)
def test_only_a_finished_reply_votes(vote, make, reasons):
    assert set(reasons) & FINISHED
    assert set(reasons) - FINISHED
    for reason in reasons:
        outcome = vote(lambda _, reason=reason: make(reason))
        assert outcome.value == "12" if reason in FINISHED else reason in failure(outcome)


@pytest.mark.parametrize(
    "make",
    [
        lambda _: chat({"content": "No.", "refusal": "No."}),
        lambda _: response(output_text("", content=[{"type": "refusal", "refusal": "No."}])),
    ],
)
def test_a_refusal_has_no_vote(vote, make):
    assert "refused" in failure(vote(make, extract=lambda text: "no" if text else "nothing"))


def test_a_blocked_prompt_has_no_vote(arb):
    blocked = gemini.GenerateContentResponse(prompt_feedback={"block_reason": "SAFETY"})
    assert "blocked" in failure(arb.vote([blocked] * 3, sample_ids=[*"abc"], extract=len))


def test_a_plain_completion_is_read(arb):
    def completions(stop):
        choices = [{"index": n, "text": "12", "finish_reason": stop} for n in range(3)]
        return Completion(id=fresh("cmpl-"), object="text_completion", created=1, model="m", choices=choices)

    assert arb.vote(completions("stop")).value == "12"
    assert "length" in failure(arb.vote(completions("length")))


def function(name, arguments):
    return {"id": fresh("call_"), "type": "function", "function": {"name": name, "arguments": arguments}}


def item(kind, **fields):
    return {"type": kind, "id": fresh("id_"), "call_id": fresh("call_"), "status": "completed"} | fields


def tool_use(name, **arguments):
    return {"type": "tool_use", "id": fresh("toolu_"), "name": name, "input": arguments}


CALLS = {
    "function": lambda x: chat({"tool_calls": [function("run", json.dumps({"x": x}))]}),
    "legacy": lambda x: chat({"function_call": {"name": "run", "arguments": json.dumps({"x": x})}}),
    "function_call": lambda x: response(item("function_call", name="run", arguments=json.dumps({"x": x}))),
    "custom_tool_call": lambda x: response(item("custom_tool_call", name="sql", input=x)),
    "computer_call": lambda x: response(item("computer_call", action={"type": "type", "text": x})),
    "mcp_approval_request": lambda x: response(item("mcp_approval_request", name="run", arguments=x)),
    "tool_use": lambda x: claude({"type": "text", "text": fresh("")}, tool_use("run", x=x)),
    "gemini": lambda x: generated({"function_call": {"name": "run", "args": {"x": x}}}),
}
# Not every version of LangChain passes these on.
SDK_CALLS = {
    "custom": lambda x: chat(
        {"tool_calls": [{"id": fresh(""), "type": "custom", "custom": {"name": "sql", "input": x}}]}
    ),
    "shell_call": lambda x: response(item("shell_call", action={"commands": [x]})),
    "local_shell_call": lambda x: response(item("local_shell_call", action={"command": [x]})),
    "apply_patch_call": lambda x: response(
        item("apply_patch_call", operation={"type": "delete_file", "path": x})
    ),
}


@pytest.mark.parametrize("kind", CALLS)
def test_every_kind_of_call_is_the_value(vote, kind):
    assert "DROP" in json.dumps(vote(lambda _: CALLS[kind]("DROP")).value)
    assert "TIE" in codes(vote(lambda n: CALLS[kind](f"DROP {n}")).decision)


@pytest.mark.parametrize("kind", SDK_CALLS)
def test_so_are_the_rarer_kinds(arb, kind):
    assert "DROP" in json.dumps(arb.vote([SDK_CALLS[kind]("DROP") for _ in range(3)]).value)
    assert "TIE" in codes(arb.vote([SDK_CALLS[kind](f"DROP {n}") for n in range(3)]).decision)


def test_no_item_that_the_sdk_lists_is_unknown(arb):
    classes = typing.get_args(typing.get_args(ResponseOutputItem)[0])
    kinds = [typing.get_args(each.model_fields["type"].annotation)[0] for each in classes]
    assert "function_call" in kinds
    for kind in kinds:
        answers = [
            response({"type": kind, "id": fresh(""), "name": "n"}, output_text("12")) for _ in range(3)
        ]
        assert arb.vote(answers).decision.count.support == 3, kind


@pytest.mark.parametrize(
    "answer",
    [
        response(item("teleport_call"), output_text("Done.")),
        response(item("teleport"), output_text("Done.")),
        {"role": "assistant", "content": "Done.", "tool_calls": [{"id": "c", "type": "teleport"}]},
        AIMessage([TEXT, {"type": "non_standard", "value": {"type": "teleport_use"}}]),
    ],
)
def test_an_unknown_kind_of_call_is_an_error(arb, answer):
    with pytest.raises(UsageError, match="unknown kind 'teleport"):
        arb.vote([answer] * 3)


def test_calls_keep_their_order(vote):
    names = ["stop", "copy", "restart"]
    assert [call["name"] for call in vote(lambda _: claude(*map(tool_use, names))).value] == names
    assert "TIE" in codes(vote(lambda n: claude(*map(tool_use, names[n:] + names[:n]))).decision)


def test_arguments_that_are_not_json_have_no_vote(vote):
    assert "not valid JSON" in failure(vote(lambda _: chat({"tool_calls": [function("pay", '{"usd": 1')]})))


@pytest.mark.parametrize("stop", ["length", "tool_calls"])
def test_a_streamed_call_votes_only_if_it_is_whole(arb, stop):
    def chunks():
        call = {"index": 0, **function("pay", '{"usd": 12' if stop == "length" else '{"usd": 12}')}
        deltas = [
            {"delta": {"role": "assistant", "tool_calls": [call]}},
            {"delta": {}, "finish_reason": stop},
        ]
        return [{"id": "unused", "model": "m", "choices": [{"index": 0, **delta}]} for delta in deltas]

    vote = arb.vote(langchain_openai(chunks, streaming=True).batch(["q"] * 3))
    assert stop in failure(vote) if stop == "length" else vote.value == [{"name": "pay", "args": {"usd": 12}}]


@pytest.mark.parametrize(
    "make",
    [
        lambda n: claude({"type": "thinking", "thinking": f"Step {n}.", "signature": "s"}, TEXT),
        lambda n: generated({"text": f"Step {n}.", "thought": True}, {"text": "12"}),
    ],
)
def test_what_leads_up_to_the_answer_is_not_voted_on(vote, make):
    assert vote(make).tally == [("12", 3)]


def test_a_streamed_call_that_langchain_merged_into_text_is_read(arb):
    merged = {"type": "text", "text": "", "index": 0, "name": "pay", "args": "{}"}
    calls = [{"id": "c", "name": "pay", "args": {}}]
    answers = [AIMessage([merged], id=fresh(""), tool_calls=calls) for _ in range(3)]
    assert arb.vote(answers).value == [{"name": "pay", "args": {}}]


def test_commentary_is_not_voted_on(arb):
    asides = [output_text(f"Step {n}.", phase="commentary") for n in range(3)]
    assert arb.vote([response(aside, output_text("12")) for aside in asides]).tally == [("12", 3)]


def test_different_results_from_a_server_void_the_vote(arb):
    calls = [item("mcp_call", name="price", arguments="{}", output=str(n)) for n in range(3)]
    assert "HISTORY_DIVERGED" in codes(
        arb.vote([response(each, output_text("12")) for each in calls]).decision
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda _: chat(
            {"content": "12"}, usage={"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
        ),
        lambda _: claude(TEXT),
        lambda _: generated({"text": "12"}),
    ],
)
def test_tokens_are_read(vote, make):
    assert vote(make).tokens == 30


def test_the_candidates_of_one_response_are_samples_of_one_call(arb):
    vote = arb.vote(generated({"text": "12"}, candidates=3))
    assert (vote.tally, vote.value, vote.model_calls, vote.tokens) == ([("12", 3)], "12", 1, 10)
