"""Checks of the options that a caller gives."""

from collections.abc import Collection
from typing import TypeVar

from arbiterd._errors import UsageError

T = TypeVar("T")

LARGEST_COUNT = 4096


def one_of(option: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise UsageError(f"{option} is {value!r}, and must be one of {', '.join(map(repr, choices))}")


def listed(option: str, values: Collection[T]) -> tuple[T, ...]:
    """Refuses a bare string, which would be read as a list of its letters."""
    if isinstance(values, str):
        raise UsageError(f"{option} must be a list, such as [{values!r}]")
    return tuple(values)


def check_count(option: str, count: int | None, least: int = 1) -> None:
    if count is not None and (type(count) is not int or not least <= count <= LARGEST_COUNT):
        raise UsageError(f"{option} is {count!r}, and must be a whole number from {least} to {LARGEST_COUNT}")


def check_timeout(timeout: float | None) -> None:
    if timeout is not None and not 0 < timeout < float("inf"):
        raise UsageError(f"timeout is {timeout!r}, and must be a number of seconds above 0, or None")


def check_function(option: str, function: object) -> None:
    if function is not None and not callable(function):
        raise UsageError(f"{option} must be a function, not {type(function).__name__}")
