"""What a step has spent on models."""

import threading
from typing import NamedTuple


class Cost(NamedTuple):
    """What one turn of a voted node spent, with its losers and its cross-check."""

    node: str
    branches: int
    model_calls: int
    tokens: int


class Meter:
    """Counts from any thread. What it counts also goes to `total`."""

    def __init__(self, total: "Meter | None" = None) -> None:
        self.model_calls = self.tokens = 0
        self._total, self._lock = total, threading.Lock()

    def add(self, model_calls: int, tokens: int) -> None:
        with self._lock:
            self.model_calls += model_calls
            self.tokens += tokens
        if self._total:
            self._total.add(model_calls, tokens)
