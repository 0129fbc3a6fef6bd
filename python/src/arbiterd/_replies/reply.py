"""One reading of a model's response, whichever provider or framework it came from."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from arbiterd._canonical import parsed
from arbiterd._errors import FailedSample
from arbiterd._replies.content import is_content, reasoning_in, said, text_in
from arbiterd._replies.fields import field, kind_of, unreadable
from arbiterd._replies.provenance import is_short_id, langchain_id, marks_a_hit, own_id, tokens_in
from arbiterd._replies.shapes import (
    is_choice,
    is_completion,
    is_gemini,
    is_langchain_message,
    is_structured,
    parts_of,
)
from arbiterd._replies.stop_reasons import paused, unfinished
from arbiterd._replies.tool_calls import ToolCall, is_tool_use, remote_calls, requested_calls


@dataclasses.dataclass(frozen=True, kw_only=True)
class Reply:
    id: str = ""
    """The id that came with it, or "" if none did."""
    failure: str = ""
    """Why it is no answer, or "" if it is one."""
    paused: bool = False
    """It is no answer only because a later reply goes on with it."""
    choice: int | None = None
    """Its place among the choices of one response, if it is one of several."""
    answer: Any = ""
    """Its tool calls without their ids, or else its text."""
    calls: Sequence[ToolCall] = ()
    remote_calls: Sequence[tuple[ToolCall, Any]] = ()
    text: str = ""
    reasoning: str = ""
    cached: bool = False
    tokens: int = 0
    """Zero if they are unknown."""
    source: Any = dataclasses.field(default=None, repr=False, compare=False)

    def check(self) -> None:
        if self.failure:
            raise FailedSample(f"the model's reply is no answer, because {self.failure}")


def check_replies(replies: Sequence[Reply]) -> None:
    """Raises `FailedSample` if one of a branch's replies costs it its vote."""
    for reply in replies:
        if not reply.paused or reply is replies[-1]:
            reply.check()


def read_reply(response: Any, *, through_graph: bool = False) -> Reply | None:
    """Reads a response, a choice or a message. Anything else gives None.

    `through_graph` says that LangGraph may have made up the message's id.
    """
    if is_structured(response):
        return _read_structured(response)
    if (parts := parts_of(response)) is None:
        return None
    message, blocks, reports = parts
    extra = field(message, "additional_kwargs")
    calls = requested_calls(message, blocks)
    answer = [{"name": call.name, "args": call.arguments} for call in calls] or said(blocks)
    # LangChain has already picked a message's text and calls out of whatever its provider sent.
    if not (answer and is_langchain_message(message)):
        _check_blocks(blocks)
    reply_id = langchain_id(message, through_graph) if extra is not None else _first(reports, own_id)
    tokens = next((count for count in map(tokens_in, reports) if count is not None), None)
    reasoning = field(extra or message, "reasoning_content", "reasoning", "thinking")
    return Reply(
        id=reply_id,
        failure=_first(reports, unfinished) or _flaw(message, blocks, calls),
        paused=any(map(paused, reports)),
        choice=field(response, "index") if is_choice(response) else None,
        answer=answer,
        calls=calls,
        remote_calls=remote_calls(blocks),
        text=text_in(blocks),
        reasoning=reasoning_in(blocks) or (reasoning if isinstance(reasoning, str) else ""),
        cached=tokens == 0 or any(map(marks_a_hit, reports)),
        tokens=tokens or 0,
        source=response,
    )


def read_replies(response: Any) -> list[Reply]:
    """A reply for each choice of a completion or of LangChain's LLMResult. They are separate samples."""
    if (generations := _generations(response)) is not None:
        choices = [field(each, "message") or _as_message(each) for each in generations]
        shared = own_id(field(response, "llm_output"))
    elif is_completion(response) and len(field(response, "choices")) > 1:
        envelope = {name: field(response, name) for name in ("object", "usage", "_hidden_params")}
        choices = [{**envelope, "choices": [choice]} for choice in field(response, "choices")]
        shared = own_id(response)
    elif is_gemini(response) and len(field(response, "candidates") or ()) > 1:
        usage = field(response, "usage_metadata", "usageMetadata") or {}
        choices = [{"usage_metadata": usage, "candidates": [each]} for each in field(response, "candidates")]
        shared = own_id(response)
    else:
        choices, shared = [response], ""
    replies = [reply for reply in map(read_reply, choices) if reply]
    if len(replies) < 2:
        return replies
    return [
        dataclasses.replace(
            reply,
            id=(shared if is_short_id(shared) else f"{shared}/{index}") if shared else reply.id,
            choice=index,
            cached=reply.cached or marks_a_hit({"id": shared}),
            tokens=0 if index else reply.tokens,  # The usage covers all the choices.
        )
        for index, reply in enumerate(replies)
    ]


def answer_of(response: Any) -> Any:
    """A response's tool calls without their ids, or else its text. Other values pass through.

    Raises `FailedSample` if the response was cut off, filtered, refused or blocked.
    """
    if (reply := read_reply(response)) is None:
        return response
    reply.check()
    return reply.answer


def message_view(value: Any) -> Any:
    """For `canonical`: a LangChain message stands for what it says."""
    reply = read_reply(value) if is_langchain_message(value) else None
    return parsed(reply.answer) if reply else value


def _check_blocks(blocks: Sequence[Any]) -> None:
    """A block that is not read may hold the answer, and replies that differ in it would seem to agree."""
    for block in blocks:
        block = field(block, "value") if kind_of(block) == "non_standard" else block
        if not (is_content(block) or is_tool_use(block)):
            kind = kind_of(block) or type(block).__name__
            raise unreadable(f"a reply has a {kind!r} block in a format that is not read")


def _read_structured(response: Mapping[str, Any]) -> Reply:
    raw = read_reply(response["raw"]) or Reply()
    unparsed = "it does not fit the schema" if response["parsed"] is None else ""
    return dataclasses.replace(raw, answer=response["parsed"], failure=raw.failure or unparsed)


def _generations(result: Any) -> list[Any] | None:
    if not (hasattr(result, "generations") and hasattr(result, "llm_output")):
        return None
    return [each for prompt in result.generations for each in prompt]


def _as_message(generation: Any) -> dict[str, Any]:
    return {**(generation.generation_info or {}), "role": "assistant", "content": generation.text}


def _first(reports: Sequence[Any], read: Any) -> str:
    return next(filter(None, map(read, reports)), "")


def _flaw(message: Any, blocks: Sequence[Any], calls: Sequence[ToolCall]) -> str:
    refusal = field(message, "refusal") or field(field(message, "additional_kwargs"), "refusal")
    if refusal or any(kind_of(field(block, "value") or block) == "refusal" for block in blocks):
        return "the model refused"
    malformed = [call.name for call in calls if call.malformed]
    return f"the arguments of its call to {malformed[0]!r} are not valid JSON" if malformed else ""
