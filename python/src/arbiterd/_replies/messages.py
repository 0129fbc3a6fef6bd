"""The messages of a transcript, read alike in the formats of the providers, LangChain and OpenTelemetry."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from arbiterd._canonical import parsed
from arbiterd._errors import UsageError
from arbiterd._replies.content import blocks_of, joined
from arbiterd._replies.fields import field, kind_of, plain
from arbiterd._replies.reply import Reply, read_reply
from arbiterd._replies.shapes import is_langchain_message, is_response
from arbiterd._replies.tool_calls import answered_id, call_id_of, held_by, is_hosted

_ROLES = {
    "human": "user",
    "ai": "assistant",
    "AIMessageChunk": "assistant",
    "model": "assistant",
    "user_input": "user",
    "system_input": "system",
    "developer": "system",
    "function": "tool",
}


class Prompt(NamedTuple):
    """What the user or the system said."""

    role: str
    content: Any
    beside_results: bool = False
    """It shares a message with tool results, so it begins no new turn."""


class Result(NamedTuple):
    """What a tool returned. A format that has no call ids gives the tool's name."""

    call_id: str
    name: str
    content: Any


Event = Prompt | Reply | Result


def read_transcript(messages: Sequence[Any]) -> Iterator[tuple[int, Event]]:
    """Everything that happened, each with the index of the message that it began in."""
    messages = [_as_message(message) for message in messages]
    hosted = {call_id_of(message) for message in messages if is_hosted(message)}
    for is_output, group in itertools.groupby(enumerate(messages), lambda pair: _is_output(pair[1], hosted)):
        indexed = list(group)
        if is_output:
            yield indexed[0][0], _reply_of_items([item for _, item in indexed])
        else:
            yield from ((index, event) for index, message in indexed for event in _events(message, index))


def _as_message(message: Any) -> Any:
    """LangChain lets a message be a pair of role and content."""
    is_pair = isinstance(message, tuple) and len(message) == 2 and isinstance(message[0], str)
    return {"role": _ROLES.get(message[0], message[0]), "content": message[1]} if is_pair else message


def _is_output(item: Any, hosted: set[str]) -> bool:
    """Whether this is one of the items that make up a reply in the Responses or Interactions format."""
    if is_langchain_message(item) or not kind_of(item) or _role(item) in ("system", "user", "tool"):
        return False
    if answered := answered_id(item):
        return answered in hosted
    if is_response(item):
        return kind_of(item) == "message" and field(item, "usage", "stop_reason") is None
    return kind_of(item) in ("model_output", "thought") or field(item, "id", "call_id", "summary") is not None


def _reply_of_items(items: Sequence[Any]) -> Reply:
    # The response's own id is not in the transcript, but a replay repeats those of its items too.
    item_id = next(filter(None, (field(item, "id") for item in items)), "")
    reply = read_reply({"object": "response", "id": item_id, "output": items})
    assert reply is not None
    return dataclasses.replace(reply, source=items[0])


def _role(message: Any) -> str:
    role = str(field(message, "role", "type") or "")
    return _ROLES.get(role, role)


def _events(message: Any, index: int) -> Sequence[Event]:
    role = _role(message)
    if role in ("system", "user", "tool") and (results := _results_in(message)):
        return results
    if role in ("system", "user"):
        return [Prompt(role, joined(held_by(message)))]
    if role == "tool":
        call_id, name = field(message, "tool_call_id"), field(message, "name", "tool_name")
        return [Result(call_id or "", name or "", _outcome(message, joined(held_by(message))))]
    if result := _result(message):
        return [result]
    if reply := read_reply(message, through_graph=True):
        return [reply]
    raise UsageError(f"messages[{index}] is not a system, user, assistant or tool message")


def _results_in(message: Any) -> list[Event]:
    """Anthropic, Bedrock and Gemini put results among the blocks of a message, and maybe text beside them."""
    blocks = [(block, _result(block)) for block in blocks_of(message)]
    results: list[Event] = [result for _, result in blocks if result]
    rest = [block for block, result in blocks if not result]
    return [*results, Prompt("user", joined(rest), beside_results=True)] if results and rest else results


def _result(block: Any) -> Result | None:
    if (gemini := field(block, "function_response", "functionResponse")) is not None:
        return Result(field(gemini, "id") or "", field(gemini, "name"), plain(field(gemini, "response")))
    bedrock = field(block, "toolResult")
    if not (call_id := field(bedrock, "toolUseId") or answered_id(block)):
        return None
    return Result(call_id, "", _outcome(bedrock or block, joined(held_by(bedrock or block))))


def _outcome(result: Any, content: Any) -> Any:
    """An error differs from a success that has the same words."""
    failed = field(result, "is_error") is True or field(result, "status") in ("error", "failed")
    return {"$error": parsed(content)} if failed else content
