"""Reading the updates that nodes return."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, RemoveMessage, ToolCall, ToolMessage
from langgraph.types import Command, Send

from arbiterd._canonical import canonical, fields_of, parsed
from arbiterd._replies.fields import field
from arbiterd._replies.provenance import own_id
from arbiterd._replies.reply import read_reply
from arbiterd._replies.shapes import holds_a_reply, is_response


class WrittenReply(AIMessage):
    """Stands for a reply that an update holds in a provider's own format."""


def writes_in(update: Any) -> dict[str, Any]:
    """An update's values, by the state's keys."""
    if isinstance(update, Command):
        written, goto = update.update, update.goto if isinstance(update.goto, list | tuple) else [update.goto]
        if isinstance(written, list | tuple) and all(type(each) is tuple for each in written):
            written = dict(written)
        return writes_in(written) | ({"": goto} if any(isinstance(each, Send) for each in goto) else {})
    if isinstance(update, list | tuple) and any(isinstance(each, Command) for each in update):
        return {key: value for each in update for key, value in writes_in(each).items()}
    if update is None:
        return {}
    return update if isinstance(update, dict) else fields_of(update) or {"": update}


def outline(value: Any) -> object:
    """Equal outlines show that a value was handed on unchanged. What is costly to compare equals nothing."""

    def leaf(part: Any) -> object:
        if isinstance(part, BaseMessage):
            return part.id, part.content if isinstance(part.content, str) else id(part.content)
        return [part] if isinstance(part, str | bytes | int | float | None) else object()

    return tuple(map(leaf, value)) if isinstance(value, list) else leaf(value)


def is_a_models(value: Any, state: Any) -> bool:
    """Whether a value is nothing but new replies. Plain code writes messages too, but with no metadata."""

    def is_new(part: Any) -> bool:
        if isinstance(part, AIMessage):
            said = ((each.id, each.content) for each in messages_in(state))
            return bool(part.response_metadata) and (part.id, part.content) not in said
        is_reply = _is_providers_shape(part) and bool(own_id(part)) and is_response(part)
        return is_reply and all(part is not each for each in state.values())

    return all(map(is_new, items_of(value)))


def is_tool_results(value: Any) -> bool:
    return all(isinstance(each, ToolMessage) or field(each, "role") == "tool" for each in items_of(value))


def items_of(value: Any) -> list[Any]:
    """Every graph of the process is followed, voted or not, so its state is not searched in depth."""
    return value if isinstance(value, list) and value else [value]


def spelled(
    value: Any, unvoted: Collection[str], observed: Collection[str], *, by_identity: bool = False
) -> str:
    """What a vote compares. Ids are left out, and so are the tool exchanges in `observed`."""

    def is_history(part: Any) -> bool:
        part = _as_message(part)
        if isinstance(part, ToolMessage):
            return part.tool_call_id in observed
        calls = part.tool_calls if isinstance(part, AIMessage) else []
        return bool(calls) and all(call["id"] in observed for call in calls)

    def view(part: Any) -> Any:
        message = _as_message(part)
        # Data that only looks like a reply is compared whole.
        part = part if isinstance(message, WrittenReply) and not message.tool_calls else message
        if isinstance(part, list):
            return [item for item in part if not is_history(item)]
        if isinstance(part, RemoveMessage):
            return {"remove": part.id}
        if isinstance(part, BaseMessage) and (reply := read_reply(part)):
            return {part.type: reply.answer}
        # A tool call, whose id differs in each sample.
        if isinstance(part, dict) and part.keys() - {"type"} == {"name", "args", "id"}:
            return {"name": part["name"], "args": part["args"]}
        if isinstance(part, Send):
            return {"send": part.node, "arg": part.arg}
        return parsed(part)

    return canonical(value, view=view, mask=unvoted, by_identity=by_identity)


def messages_in(value: Any, within: tuple[int, ...] = ()) -> Iterator[BaseMessage]:
    if isinstance(message := _as_message(value), BaseMessage):
        yield message
    elif id(value) not in within:
        for part in _parts(value):
            yield from messages_in(part, (*within, id(value)))


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, Send):
        return [value.arg]
    if isinstance(value, list | tuple):
        return value
    return (value if isinstance(value, dict) else fields_of(value) or {}).values()


def _is_providers_shape(part: Any) -> bool:
    return (isinstance(part, dict) or hasattr(type(part), "model_fields")) and not isinstance(
        part, BaseMessage
    )


def _as_message(part: Any) -> Any:
    """A reply or a tool's answer may be written as a dict, or be an object of a provider's SDK."""
    if not _is_providers_shape(part):
        return part
    role, content = field(part, "role"), field(part, "content")
    if not (isinstance(role, str) and isinstance(content, str | list | None)):
        return part
    if role == "tool" and (call_id := field(part, "tool_call_id")):
        return ToolMessage("" if content is None else content, tool_call_id=call_id)
    if role == "assistant" and holds_a_reply(part) and (reply := read_reply(part)):
        calls = [
            ToolCall(id=id_, name=name, args=given if isinstance(given, dict) else {"input": given})
            for id_, name, given, _ in reply.calls
        ]
        return WrittenReply(content=reply.text, tool_calls=calls)
    return part
