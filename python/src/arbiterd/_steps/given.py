"""Working out the value of a given step, and telling whether a model wrote it."""

import contextvars
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from arbiterd._canonical import private_copy
from arbiterd._machine.commands import Computed
from arbiterd._replies.reply import message_view
from arbiterd._replies.shapes import is_response
from arbiterd._replies.unvoted import wording


def compute(source: Any, arguments: Sequence[Any], *, shadow: bool = False) -> Computed:
    """In shadow mode the program keeps its own objects. Otherwise it gets copies, and gives one."""
    heard: list[object] = []
    own = arguments if shadow else [*map(private_copy, arguments)]
    result = overhearing(heard, lambda: source(*own)) if callable(source) else source
    by_model = bool(heard) or _holds_a_response(result)
    return Computed(result if shadow else private_copy(result), wording(result, message_view), by_model)


def _holds_a_response(value: object, depth: int = 4) -> bool:
    """A list counts only if all of it does, because a conversation holds replies beside the user's words."""
    if isinstance(value, list | tuple):
        return bool(value and depth) and all(_holds_a_response(each, depth - 1) for each in value)
    fields = value.values() if isinstance(value, Mapping) and depth else ()
    return is_response(value) or any(_holds_a_response(each, depth - 1) for each in fields)


def overhearing(heard: list[Any], call: Callable[[], Any]) -> Any:
    """Makes a call in a context of its own, and adds the result of each LangChain model in it to `heard`."""
    context = contextvars.copy_context()
    if "langchain_core" in sys.modules:
        from arbiterd._replies.langchain import overhear

        context.run(overhear, heard.append)
    return context.run(call)
