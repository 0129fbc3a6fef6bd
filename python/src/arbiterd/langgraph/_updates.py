"""Reading and completing the updates that nodes return."""

import dataclasses
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, RemoveMessage, ToolMessage
from langgraph.types import Command, Send

from arbiterd._canonical import canonical, fields_of, parsed
from arbiterd._responses import answer_of


def spelled(value: Any, unvoted: Collection[str], observed: Collection[str]) -> str:
    """What a vote compares. Ids are left out, and so are the tool exchanges in `observed`."""

    def is_history(part: Any) -> bool:
        if isinstance(part, ToolMessage):
            return part.tool_call_id in observed
        calls = part.tool_calls if isinstance(part, AIMessage) else []
        return bool(calls) and all(call["id"] in observed for call in calls)

    def view(part: Any) -> Any:
        if isinstance(part, list):
            return [item for item in part if not is_history(item)]
        if isinstance(part, RemoveMessage):
            return {"remove": part.id}
        if isinstance(part, BaseMessage):
            return {part.type: answer_of(part)}
        if isinstance(part, Send):
            return {"send": part.node, "arg": part.arg}
        return parsed(part)

    return canonical(value, view=view, mask=unvoted)


def messages_in(value: Any) -> Iterator[BaseMessage]:
    if isinstance(value, BaseMessage):
        yield value
        return
    parts = value if isinstance(value, Mapping | list | tuple) else fields_of(value) or ()
    for part in parts.values() if isinstance(parts, Mapping) else parts:
        yield from messages_in(part)


def rewritten(value: Any, replace: Callable[[Any], list[Any] | None]) -> Any:
    """The update with each part that `replace` has other parts for swapped for them."""
    if (parts := replace(value)) is not None:
        return parts[0] if len(parts) == 1 else parts
    if type(value) is dict:
        return {key: rewritten(item, replace) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(new for item in value for new in replace(item) or [rewritten(item, replace)])
    if isinstance(value, Command):
        return dataclasses.replace(value, update=rewritten(value.update, replace))
    return value
