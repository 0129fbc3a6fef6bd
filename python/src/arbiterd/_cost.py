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
    """Counts one branch's calls, from any thread."""

    def __init__(self) -> None:
        self.model_calls = self.tokens = 0
        self._lock = threading.Lock()

    def add(self, model_calls: int, tokens: int) -> None:
        with self._lock:
            self.model_calls += model_calls
            self.tokens += tokens
