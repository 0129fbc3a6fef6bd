"""Reading the updates that nodes return."""

import copy
from collections.abc import Callable, Collection, Iterator
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, RemoveMessage, ToolCall, ToolMessage
from langgraph.types import Send

from arbiterd._canonical import canonical, fields_of, parsed
from arbiterd._replies.fields import field
from arbiterd._replies.reply import read_reply
from arbiterd._replies.shapes import holds_a_reply


class WrittenReply(AIMessage):
    """Stands for a reply that an update holds in a provider's own format."""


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


def messages_in(value: Any) -> Iterator[BaseMessage]:
    found: list[BaseMessage] = []

    def collect(part: Any) -> list[Any] | None:
        if not isinstance(message := _as_message(part), BaseMessage):
            return None
        found.append(message)
        return [part]

    rewritten(value, collect)
    return iter(found)


def rewritten(value: Any, replace: Callable[[Any], list[Any] | None], within: tuple[int, ...] = ()) -> Any:
    """Swaps each part for the parts that `replace` has for it. Only what holds a change is copied."""
    if (parts := replace(value)) is not None:
        return parts[0] if len(parts) == 1 else parts
    if isinstance(value, BaseMessage) or id(value) in within:
        return value
    within = (*within, id(value))
    if type(value) in (list, tuple):
        items = [new for item in value for new in replace(item) or [rewritten(item, replace, within)]]
        return value if list(map(id, items)) == list(map(id, value)) else type(value)(items)
    fields = value if isinstance(value, dict) else fields_of(value) or {}
    if isinstance(value, Send):
        fields = {"arg": value.arg}
    changed = {
        name: new for name, old in fields.items() if (new := rewritten(old, replace, within)) is not old
    }
    if not changed:
        return value
    if isinstance(value, dict):
        return value | changed
    clone = copy.copy(value)
    for name, new in changed.items():
        object.__setattr__(clone, name, new)
    return clone


def _as_message(part: Any) -> Any:
    """A reply or a tool's answer may be written as a dict, or be an object of a provider's SDK."""
    if not (isinstance(part, dict) or hasattr(type(part), "model_fields")) or isinstance(part, BaseMessage):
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
