"""Reading objects and dictionaries alike, so that no provider's package is needed."""

import enum
from collections.abc import Mapping
from typing import Any

from arbiterd._errors import UsageError


def field(source: Any, *names: str) -> Any:
    """The first of the named fields that is set. A member of an enumeration is given as text."""
    is_mapping = isinstance(source, Mapping)
    for name in names:
        if (value := source.get(name) if is_mapping else getattr(source, name, None)) is None:
            continue
        if isinstance(value, enum.Enum):
            return value.value if isinstance(value.value, str) else value.name
        return value
    return None


def kind_of(block: Any) -> str:
    return str(field(block, "type") or "")


def plain(value: Any) -> Any:
    """An SDK's object as the JSON data that it was made from."""
    if hasattr(value, "model_dump"):
        value = value.model_dump(warnings=False, exclude_none=True)
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items() if item is not None}
    return [plain(item) for item in value] if isinstance(value, list) else value


def unreadable(what: str) -> UsageError:
    return UsageError(
        f"{what}, so replies cannot be compared: vote on data that you take from them, and give their ids"
    )
