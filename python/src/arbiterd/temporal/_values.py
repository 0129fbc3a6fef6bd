"""A user's values as JSON, so that they come back on another machine with the types that they had.

Temporal's own converter needs annotations for that, and a step's function may have none. Pickle would run
whatever code a history names. A value that JSON lacks is written as {"$": its type, "v": its content}.
"""

import base64
import contextlib
import dataclasses
import datetime
import enum
import functools
import sys
import uuid
import zoneinfo
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePath
from typing import Any, NamedTuple, cast

from temporalio import workflow

from arbiterd._canonical import fields_of
from arbiterd._errors import UsageError

# Temporal's sandbox loads the main module again, under this name.
_SANDBOXED_MAIN = "__temporal_main__"


class _Kind(NamedTuple):
    types: type
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


def _write_moment(moment: datetime.datetime) -> list[Any]:
    return [moment.isoformat(), getattr(moment.tzinfo, "key", None)]


def _read_moment(written: list[Any]) -> datetime.datetime:
    moment, zone = datetime.datetime.fromisoformat(written[0]), written[1]
    return moment.astimezone(zoneinfo.ZoneInfo(zone)) if zone else moment


_KINDS = {
    "dict": _Kind(Mapping, lambda pairs: [list(pair) for pair in pairs.items()], dict),
    "tuple": _Kind(tuple, list, tuple),
    "set": _Kind(set, list, set),
    "frozenset": _Kind(frozenset, list, frozenset),
    "bytes": _Kind(bytes, lambda data: base64.b64encode(data).decode(), base64.b64decode),
    "decimal": _Kind(Decimal, str, Decimal),
    "fraction": _Kind(Fraction, str, Fraction),
    "uuid": _Kind(uuid.UUID, str, uuid.UUID),
    "path": _Kind(PurePath, str, Path),
    "datetime": _Kind(datetime.datetime, _write_moment, _read_moment),
    "date": _Kind(datetime.date, str, datetime.date.fromisoformat),
    "time": _Kind(datetime.time, str, datetime.time.fromisoformat),
    "timedelta": _Kind(
        datetime.timedelta, lambda t: [t.days, t.seconds, t.microseconds], lambda t: datetime.timedelta(*t)
    ),
}


def encode(value: Any) -> Any:
    try:
        return _encode(value)
    except RecursionError:
        raise UsageError("a value that holds itself, or is nested so deeply, cannot be stored") from None


def decode(data: Any) -> Any:
    if isinstance(data, list):
        return [decode(item) for item in data]
    if not isinstance(data, dict):
        return data
    if "$" not in data:
        return {key: decode(item) for key, item in data.items()}
    kind, content = _KINDS.get(data["$"]), decode(data["v"])
    return kind.read(content) if kind else _rebuild(data["$"], content)


def real_name(module: str) -> str:
    return module.replace(_SANDBOXED_MAIN, "__main__")


def look_up(module: str, path: str) -> Any:
    """What a loaded module holds under a dotted name, or None."""
    found: Any = sys.modules.get(module)
    return functools.reduce(lambda owner, name: getattr(owner, name, None), path.split("."), found)


def _encode(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return _instance(value, value.value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [_encode(item) for item in value]
    if isinstance(value, Mapping) and all(type(key) is str and key != "$" for key in value):
        return {key: _encode(item) for key, item in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return _instance(value, list(value))
    if (fields := fields_of(value)) is not None:
        if hasattr(value, "model_fields_set"):  # An effect may write only the fields that were set.
            fields["_fields_set"] = value.model_fields_set
        return _instance(value, fields)
    for name, kind in _KINDS.items():
        if isinstance(value, kind.types):
            return {"$": name, "v": _encode(kind.write(value))}
    raise UsageError(
        f"a value of type {type(value).__name__} cannot go to another machine: "
        "use plain data, a dataclass or a Pydantic model"
    )


def _instance(value: Any, content: Any) -> dict[str, Any]:
    # A generic model, such as the SDKs' ParsedResponse[Invoice], has no name of its own.
    kind = getattr(value, "__pydantic_generic_metadata__", {}).get("origin") or type(value)
    if "<locals>" in kind.__qualname__:
        raise UsageError(
            f"another machine cannot find {kind.__qualname__}: define it at a module's top level"
        )
    return {"$": f"{real_name(kind.__module__)}:{kind.__qualname__}", "v": _encode(content)}


def _rebuild(name: str, content: Any) -> Any:
    kind = _find_class(name)
    if issubclass(kind, enum.Enum):
        return kind(content)
    if issubclass(kind, tuple) and hasattr(kind, "_make"):
        return kind._make(content)
    if hasattr(kind, "model_construct"):
        return kind.model_construct(**content)
    if not dataclasses.is_dataclass(kind):
        raise UsageError(f"{name} is no enum, named tuple, dataclass or Pydantic model")
    instance: object = object.__new__(cast(type, kind))
    for field, item in content.items():
        object.__setattr__(instance, field, item)
    return instance


def _find_class(name: str) -> Any:
    module, _, path = name.partition(":")
    if module == "__main__" and _SANDBOXED_MAIN in sys.modules:
        module = _SANDBOXED_MAIN
    if module not in sys.modules:
        with workflow.unsafe.imports_passed_through(), contextlib.suppress(ImportError):
            __import__(module)
    if not isinstance(found := look_up(module, path), type):
        raise UsageError(f"this worker has no class {name}")
    return found
