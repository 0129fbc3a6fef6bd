"""A run's store, and each branch's view of it."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from typing import Any

from arbiterd._canonical import encodable, private_copy, short_key
from arbiterd._replies.values import result_digest
from arbiterd._steps.trace import Trace

_ABSENT: Any = type("Absent", (), {"__deepcopy__": lambda self, _: self})()

Snapshot = dict[str | None, tuple[Any, int]]
"""What a step first read under each key, and when. None stands for the list of keys."""


class RunStore:
    """Every access takes its sequence under one lock, so the clock's order is the true order."""

    def __init__(
        self, data: MutableMapping[str, Any], tick: Callable[[], int], baselines: dict[str, list[int]]
    ) -> None:
        self.lock = threading.RLock()
        self.tick = tick
        self.data = data
        self._baselines = baselines
        self._before: dict[str, Any] = {}

    def read(self, key: str | None) -> tuple[Any, int]:
        with self.lock:
            value = list(self.data) if key is None else private_copy(self.data.get(key, _ABSENT))
            return value, self.tick()

    def write_unsettled(self, key: str, value: Any) -> None:
        with self.lock:
            if key not in self._before:
                self._before[key] = self.read(key)[0]
            self._put(key, value)

    def apply(self, writes: Mapping[str, Any]) -> None:
        with self.lock:
            for key, value in writes.items():
                self._put(key, value)
                if key in self._before:
                    del self._before[key]
                    self._baselines.setdefault(encodable(key), []).append(self.tick())

    def restore(self, ledger_keys: Iterable[str]) -> None:
        wanted = set(ledger_keys)
        if wanted:
            with self.lock:
                self.apply({key: value for key, value in self._before.items() if encodable(key) in wanted})

    def _put(self, key: str, value: Any) -> None:
        if value is _ABSENT:
            self.data.pop(key, None)
        else:
            self.data[key] = private_copy(value)


class BranchStore(MutableMapping[str, Any]):
    """A private overlay on the step's snapshot. Keys under a `shared` prefix go to the store itself."""

    def __init__(self, store: RunStore, snapshot: Snapshot, shared: tuple[str, ...], trace: Trace) -> None:
        self._store, self._snapshot, self._shared, self._trace = store, snapshot, shared, trace

    def __getitem__(self, key: str) -> Any:
        shared = self._is_shared(key)
        own = key in self._trace.writes and not shared
        value = self._trace.writes[key] if own else self._read(key, live=shared)
        if value is _ABSENT:
            raise KeyError(key)
        return private_copy(value)

    def __setitem__(self, key: str, value: Any) -> None:
        shared, value = self._is_shared(key), private_copy(value)
        with self._store.lock:
            with self._trace.open():
                self._trace.writes[key] = value
                if shared:
                    sequence = self._store.tick()
                    self._trace.ledger.writes.add(key=encodable(key), sequence=sequence, reversible=True)
            if shared:
                self._store.write_unsettled(key, value)

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        self[key] = _ABSENT

    def __iter__(self) -> Iterator[str]:
        own = {key: value for key, value in self._trace.writes.items() if not self._is_shared(key)}
        keys = dict.fromkeys([*self._read(None, live=bool(self._shared)), *own])
        return (key for key in keys if own.get(key) is not _ABSENT)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _is_shared(self, key: str) -> bool:
        if not isinstance(key, str) or not key:
            raise TypeError(f"a store key must be a string that is not empty, not {key!r}")
        return key.startswith(self._shared)

    def _read(self, key: str | None, *, live: bool) -> Any:
        with self._store.lock:
            if not live and key not in self._snapshot:
                self._snapshot[key] = self._store.read(key)
            value, sequence = self._store.read(key) if live else self._snapshot[key]
        with self._trace.open():
            self._trace.ledger.reads.add(key=encodable(key or ""), sequence=sequence, prefix=key is None)
        if live:
            self._note(key, value)
        return value

    def _note(self, key: str | None, value: Any) -> None:
        """Code outside the run may write a shared key, and only a digest of the read can show that."""
        own = self._trace.writes
        if key is None:
            others = sorted(each for each in value if each not in own)
            self._trace.note("store.keys()", result_digest(others, ()))
        elif key not in own or _digest(own[key]) != _digest(value):
            self._trace.note(short_key(f"store[{key!r}]"), _digest(value))


class LiveStore(MutableMapping[str, Any]):
    """The store itself, for shadow mode's first branch. It leaves the others a snapshot of what it found."""

    def __init__(self, store: RunStore, snapshot: Snapshot, trace: Trace) -> None:
        self._store, self._snapshot, self._trace = store, snapshot, trace

    def __getitem__(self, key: str) -> Any:
        self._remember(key)
        return self._store.data[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._remember(key, None)
        self._store.data[key] = value

    def __delitem__(self, key: str) -> None:
        self._remember(key, None)
        del self._store.data[key]

    def __iter__(self) -> Iterator[str]:
        self._remember(None)
        return iter(list(self._store.data))

    def __len__(self) -> int:
        self._remember(None)
        return len(self._store.data)

    def _remember(self, *keys: str | None) -> None:
        with self._trace.unobtrusive(), self._store.lock:
            for key in keys:
                if key not in self._snapshot:
                    self._snapshot[key] = self._store.read(key)


def _digest(value: Any) -> str:
    return "absent" if value is _ABSENT else result_digest(value, ())
