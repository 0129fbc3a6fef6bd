"""Calls that change the world: proposed by a branch, and run after COMMIT."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from arbiterd._errors import EffectFailed, UsageError
from arbiterd._host import Host


class Effect:
    """It holds its arguments themselves, as one may be the very thing that it is to change."""

    def __init__(
        self, name: str, spell: Callable[[], str], run: Callable[..., Any], identity: str = ""
    ) -> None:
        """`identity` tells apart two functions of one name, such as one method of two accounts."""
        self.name, self.shown, self.run, self._spell = name, spell(), run, spell
        self.key = identity + self.shown

    def check_unchanged(self) -> None:
        if self._spell() != self.shown:
            raise UsageError(f"an argument of {self.name} changed after the call was proposed: pass a copy")


def run_effects(node_id: str, effects: Sequence[Effect], host: Host) -> list[Any]:
    results: list[Any] = []
    for effect in effects:
        with reporting_failure(node_id, effect.name, len(results), len(effects)):
            results.append(host.resolve(effect.run()))
    return results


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
