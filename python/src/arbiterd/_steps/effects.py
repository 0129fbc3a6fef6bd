"""Calling an effect, with its idempotency key."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from arbiterd._errors import UsageError

_KEY = "idempotency_key"


def with_key(
    tool: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], key: str
) -> dict[str, Any]:
    """The keywords of a call, and `key` if the tool has a parameter for it that the caller left open."""
    try:
        signature = inspect.signature(tool)
    except ValueError:  # Some built-in functions have no signature.
        return dict(kwargs)
    if _KEY not in signature.parameters or _KEY in signature.bind_partial(*args, **kwargs).arguments:
        return dict(kwargs)
    if not key and signature.parameters[_KEY].default is inspect.Parameter.empty:
        raise UsageError(f"an effect needs an {_KEY}, which is made from the run's id: set run_id")
    return {**kwargs, _KEY: key} if key else dict(kwargs)
