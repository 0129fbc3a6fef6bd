"""Showing an effect to a person, and calling it with its idempotency key."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from arbiterd._canonical import canonical
from arbiterd._errors import UsageError

_KEY = "idempotency_key"
# Python takes these fillers and variation selectors to be printable, though they show as nothing.
_BLANK = re.compile("[\u034f\u115f\u1160\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")


def shown(name: str, arguments: object) -> str:
    """A whole call, with each character spelled out that a reviewer could not see."""
    text = f"{name}({canonical(arguments, by_identity=True)})"
    return "".join(c if c.isprintable() and not _BLANK.match(c) else ascii(c)[1:-1] for c in text)


def takes_key(tool: Callable[..., Any]) -> bool:
    try:
        return _KEY in inspect.signature(tool).parameters
    except ValueError:  # Some built-in functions have no signature.
        return False


def with_key(
    tool: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], key: str
) -> dict[str, Any]:
    """The keywords of a call, and `key` if the tool has a parameter for it that the caller left open."""
    if not takes_key(tool) or _KEY in inspect.signature(tool).bind_partial(*args, **kwargs).arguments:
        return dict(kwargs)
    if not key and inspect.signature(tool).parameters[_KEY].default is inspect.Parameter.empty:
        raise UsageError(f"an effect needs an {_KEY}, which is made from the run's id: set run_id")
    return {**kwargs, _KEY: key} if key else dict(kwargs)
