"""One spelling for each value, so that equal things compare and hash alike."""

import contextlib
import copy
import dataclasses
import datetime
import enum
import hashlib
import json
import numbers
import pathlib
import pickle
import re
import uuid
from collections import deque
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence, Set
from decimal import Decimal
from typing import Any, TypeVar, cast

from arbiterd._errors import UsageError

T = TypeVar("T")
View = Callable[[Any], Any]

_FENCE = re.compile(r"```(?:json)?\s*(.*)```", re.DOTALL | re.IGNORECASE)
_SPELLED_BY_STR = datetime.date | datetime.time | datetime.timedelta | uuid.UUID | pathlib.PurePath
_KEY_CHARACTERS = 512  # Even escaped, they stay under the daemon's limit for a key.


def canonical(
    value: object,
    *,
    view: View | None = None,
    mask: Collection[str] = (),
    by_identity: bool = False,
    by_state: bool = False,
) -> str:
    """Spells a value as JSON with sorted keys.

    `view` replaces each part before it is spelled, and `mask` names fields to leave out at any depth.
    An object that cannot be looked into is an error or, with `by_identity`, equal only to itself.
    With `by_state` it is equal to those that pickle alike.
    """

    within: list[int] = []

    def spell(part: Any) -> str:
        if id(part) in within:
            return f'"<cycle {within.index(id(part))}>"'
        within.append(id(part))
        try:
            return spell_viewed(part)
        finally:
            within.pop()

    def spell_viewed(part: Any) -> str:
        part = view(part) if view else part
        if isinstance(part, enum.Enum):
            return spell(part.value)
        if part is None or isinstance(part, bool | str):
            return json.dumps(part, ensure_ascii=False)
        if isinstance(part, numbers.Rational):
            return _ratio(int(part.numerator), int(part.denominator))
        if isinstance(part, numbers.Real | Decimal):
            return _number(Decimal(str(part)))
        if isinstance(part, Mapping):
            pairs = (f"{name(key)}:{spell(item)}" for key, item in part.items() if key not in mask)
            return "{" + ",".join(sorted(pairs)) + "}"
        if isinstance(part, Set):
            return "[" + ",".join(sorted(map(spell, part))) + "]"
        if isinstance(part, _SPELLED_BY_STR | bytes | bytearray):
            return spell(str(part))
        if isinstance(part, list | tuple | deque) or (by_state and isinstance(part, Sequence)):
            return "[" + ",".join(map(spell, part)) + "]"
        if (fields := fields_of(part)) is not None:
            # Approve() and Reject() have the same fields.
            return spell({"$type": type(part).__name__, **fields})
        if by_state:
            with contextlib.suppress(Exception):
                return spell(f"<{type(part).__name__} {hashlib.sha256(pickle.dumps(part)).hexdigest()}>")
        if by_identity:
            return spell(f"<{type(part).__name__} {id(part)}>")
        raise UsageError(f"cannot compare values of type {type(part).__name__}: give a key that returns data")

    def name(key: object) -> str:
        return json.dumps(key if isinstance(key, str) else f"${spell(key)}", ensure_ascii=False)

    return spell(value)


def parts_in(value: object, view: View | None = None, mask: Collection[str] = ()) -> list[Any]:
    """A value and all that it holds, at any depth, each as `view` gives it."""
    parts: list[Any] = []

    def collect(part: Any) -> Any:
        parts.append(view(part) if view else part)
        return parts[-1]

    canonical(value, view=collect, mask=mask, by_identity=True)
    return parts


def parsed(value: object) -> object:
    """The data in a string that is a JSON object or array, or fenced JSON. Other text is stripped."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    fenced = _FENCE.fullmatch(text)
    if not fenced and not text.startswith(("{", "[")):
        return text
    try:
        return json.loads(fenced[1] if fenced else text, parse_float=Decimal, object_pairs_hook=_unique)
    except (ValueError, ArithmeticError, RecursionError):
        return text


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def encodable(text: str) -> str:
    """Escapes lone surrogates, which protobuf cannot carry."""
    return text.encode(errors="backslashreplace").decode()


def short_key(key: str) -> str:
    """Fits a key to the daemon's limit. Keys that differ still do."""
    return encodable(key if len(key) <= _KEY_CHARACTERS else f"{key[:_KEY_CHARACTERS]}...{digest(key)}")


def short_name(name: str) -> str:
    """Fits a name to the daemon's limit for an id, with room for a turn and a branch number."""
    fits = name.isprintable() and "#" not in name and len(name.encode()) <= 200
    return name if fits else digest(name)


def call_key(name: str, arguments: object, mask: Collection[str] = ()) -> str:
    """Names a tool call by what was asked."""
    return short_key(f"{name}({canonical(arguments, mask=mask, by_identity=True)})")


def private_copy(value: T) -> T:
    """A deep copy, but for handles such as connections, which cannot be copied and stay shared."""
    try:
        return copy.deepcopy(value)
    except TypeError:
        if isinstance(value, Iterator | AsyncIterator):
            kind = type(value).__name__
            raise UsageError(f"branches cannot share a {kind}, as one would use it up: give a list") from None
        if isinstance(value, dict):
            return cast(T, {key: private_copy(item) for key, item in value.items()})
        if type(value) in (list, tuple):
            return cast(T, cast(Any, type(value))(map(private_copy, cast(Any, value))))
        if (fields := fields_of(value)) is None:
            return value
        clone = copy.copy(value)
        for name, item in fields.items():
            object.__setattr__(clone, name, private_copy(item))
        return clone


def fields_of(value: Any) -> dict[str, Any] | None:
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return dict(value) if hasattr(type(value), "model_fields") else None


def _ratio(numerator: int, denominator: int) -> str:
    """A decimal if there is an exact one, so that Fraction(1, 2) equals 0.5."""
    places = denominator.bit_length()
    scaled, rest = divmod(numerator * 10**places, denominator)
    if rest:
        return f'"{Decimal(numerator)}/{Decimal(denominator)}"'
    sign, digits, _ = Decimal(scaled).as_tuple()
    return _number(Decimal((sign, digits, -places)))


def _number(number: Decimal) -> str:
    if not number.is_finite():
        return str(number)
    if not number:
        return "0"
    # Decimal.normalize would round to 28 digits.
    sign, digits, exponent = number.as_tuple()
    kept = len(bytes(digits).rstrip(b"\0"))
    trimmed = Decimal((sign, digits[:kept], int(exponent) + len(digits) - kept))
    return format(trimmed, "f" if abs(trimmed.adjusted()) < 30 else "e")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("a key is repeated")
    return fields
