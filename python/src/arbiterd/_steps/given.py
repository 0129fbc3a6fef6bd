"""Working out the value of a given step, and telling whether a model wrote it."""

import contextvars
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from arbiterd._canonical import View, canonical, digest, private_copy
from arbiterd._errors import ArbiterError
from arbiterd._machine.commands import Computed
from arbiterd._replies.reply import message_view
from arbiterd._replies.shapes import is_response


def compute(source: Any, arguments: Sequence[Any], *, shadow: bool = False) -> Computed:
    """In shadow mode the program keeps its own objects. Otherwise it gets copies, and gives one."""
    heard: list[object] = []
    own = arguments if shadow else [*map(private_copy, arguments)]
    result = overhearing(heard, lambda: source(*own)) if callable(source) else source
    by_model = bool(heard) or is_response(result) or _holds_only_responses(result)
    return Computed(result if shadow else private_copy(result), given_ballot(result), by_model)


def _holds_only_responses(value: object) -> bool:
    """A conversation holds replies too, but beside the user's messages."""
    parts = list(value.values()) if isinstance(value, Mapping) else value
    return isinstance(parts, list | tuple) and bool(parts) and all(map(is_response, parts))


def overhearing(heard: list[Any], call: Callable[[], Any]) -> Any:
    """Makes a call in a context of its own, and adds the result of each LangChain model in it to `heard`."""
    context = contextvars.copy_context()
    if "langchain_core" in sys.modules:
        from arbiterd._replies.langchain import overhear

        context.run(overhear, heard.append)
    return context.run(call)


def given_ballot(value: object, view: View | None = message_view) -> str:
    try:
        return digest(canonical(value, view=view, by_identity=True))
    except (ArbiterError, RecursionError):
        # Nothing is compared with a given value, so one that cannot be read only needs a name.
        return f"object {id(value)}"
