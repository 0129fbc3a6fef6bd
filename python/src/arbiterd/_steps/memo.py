"""One answer to each question, for all the branches of a step."""

import asyncio
import contextlib
import threading
from collections.abc import Awaitable, Callable, Hashable, Iterator, Mapping
from concurrent import futures
from typing import Any, NamedTuple


class Question(NamedTuple):
    key: str
    source: Hashable | None
    """Branches that ask one source the same thing share its answer. None shares nothing."""


class Answer(NamedTuple):
    value: Any
    digest: str = ""
    shareable: bool = True
    fields: Mapping[str, str] = {}


class Memo:
    """The first shareable answer to come back is everyone's. Errors are not kept.

    A branch waits for another's call for at most `patience` seconds, so one hung call does not hang all.
    """

    def __init__(self, patience: float | None) -> None:
        self._patience = patience
        self._lock = threading.Lock()
        self._answers: dict[Hashable, Answer] = {}
        self._asking: dict[Hashable, futures.Future[None]] = {}

    def get(self, question: Hashable, ask: Callable[[], Answer]) -> Answer:
        with self._turn(question) as earlier:
            if earlier:
                futures.wait([earlier], self._patience)
            return self._answers.get(question) or self.keep(question, ask())

    async def aget(self, question: Hashable, ask: Callable[[], Awaitable[Answer]]) -> Answer:
        with self._turn(question) as earlier:
            if earlier:
                await asyncio.wait([asyncio.wrap_future(earlier)], timeout=self._patience)
            return self._answers.get(question) or self.keep(question, await ask())

    @contextlib.contextmanager
    def _turn(self, question: Hashable) -> Iterator[futures.Future[None] | None]:
        mine: futures.Future[None] = futures.Future()
        with self._lock:
            first = self._asking.setdefault(question, mine)
        try:
            yield None if first is mine or question in self._answers else first
        finally:
            if first is mine:
                with self._lock:
                    del self._asking[question]
                mine.set_result(None)

    def keep(self, question: Hashable, answer: Answer) -> Answer:
        with self._lock:
            return self._answers.setdefault(question, answer) if answer.shareable else answer
