"""One answer to each question, for all the branches of a step."""

import contextlib
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent import futures
from typing import Any, NamedTuple


class Answer(NamedTuple):
    value: Any
    digest: str = ""
    fields: Mapping[str, str] = {}


class Memo:
    """The first answer to come back is everyone's. Errors are not kept.

    A branch waits for another's call for at most `patience` seconds, so one hung call does not hang all.
    """

    def __init__(self, patience: float | None) -> None:
        self.patience = patience
        self._answers: dict[Hashable, Answer] = {}
        self._asking: dict[Hashable, futures.Future[None]] = {}

    def get(self, question: Hashable, ask: Callable[[], Answer]) -> Answer:
        with self.turn(question) as earlier:
            futures.wait(earlier, self.patience)
            return self.find(question) or self.keep(question, ask())

    def find(self, question: Hashable) -> Answer | None:
        return self._answers.get(question)

    def keep(self, question: Hashable, answer: Answer) -> Answer:
        return self._answers.setdefault(question, answer)

    @contextlib.contextmanager
    def turn(self, question: Hashable) -> Iterator[list[futures.Future[None]]]:
        """Yields what to wait for before asking: the call of another branch that came first, or nothing."""
        mine: futures.Future[None] = futures.Future()
        first = self._asking.setdefault(question, mine)
        try:
            yield [] if first is mine or question in self._answers else [first]
        finally:
            if first is mine:
                self._asking.pop(question).set_result(None)
