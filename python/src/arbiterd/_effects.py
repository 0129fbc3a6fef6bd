"""Calls that change the world: proposed by a branch, and run after COMMIT."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from arbiterd._errors import EffectFailed, UsageError


class Effect:
    """It holds its arguments themselves, as one may be the very thing that it is to change."""

    def __init__(self, name: str, spell: Callable[[], str], run: Callable[..., Any]) -> None:
        self.name, self.key, self.run, self._spell = name, spell(), run, spell

    def check_unchanged(self) -> None:
        if self._spell() != self.key:
            raise UsageError(f"an argument of {self.name} changed after the call was proposed: pass a copy")


@contextlib.contextmanager
def reporting_failure(
    node_id: str, name: str, finished: int, total: int, passing: tuple[type[Exception], ...] = ()
) -> Iterator[None]:
    """Turns an effect's error into `EffectFailed`, but for the kinds in `passing`."""
    try:
        yield
    except passing:
        raise
    except Exception as error:
        done = f"{finished} of {total} effects had finished"
        raise EffectFailed(f"{node_id!r} committed, but {name} raised; {done}") from error
