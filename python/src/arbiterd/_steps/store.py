"""A run's store, and each branch's view of it."""

import threading
from collections.abc import Callable, Collection, Iterator, Mapping, MutableMapping
from typing import Any, NamedTuple

from arbiterd._canonical import encodable, private_copy, short_key
from arbiterd._errors import Unprovable
from arbiterd._replies.unvoted import wording
from arbiterd._replies.values import result_digest
from arbiterd._steps.trace import Trace

_ABSENT: Any = type("Absent", (), {"__deepcopy__": lambda self, _: self})()


class Read(NamedTuple):
    value: Any
    sequence: int
    complaint: str
    """Why no branch may use it, if it is unvoted."""


Snapshot = dict[str | None, Read]
"""What a step first read under each key. None stands for the list of keys."""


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
        self._unvoted: dict[str, tuple[str, Any, str, bool]] = {}
        """For each key of an unvoted value: the step, the value, its wording, and if all wrote the key."""

    def read(self, key: str | None) -> Read:
        with self.lock:
            value = list(self.data) if key is None else self.data.get(key, _ABSENT)
            # A key's name may hold a model's text too.
            keys = [key] if key else [each for each, (*_, agreed) in self._unvoted.items() if not agreed]
            return Read(private_copy(value), self.tick(), next(filter(None, map(self._complaint, keys)), ""))

    def first_read(self, key: str | None, snapshot: Snapshot) -> Read:
        with self.lock:
            return snapshot.get(key) or snapshot.setdefault(key, self.read(key))

    def _complaint(self, key: str) -> str:
        if key not in self._unvoted or key not in self.data:
            return ""
        step, written, words, _ = self._unvoted[key]
        if self.data[key] is not written and wording(self.data[key]) != words:
            return ""  # The caller has put a value of their own there.
        return (
            f"The branches of {step!r} wrote different values to store[{key!r}], so every voter would rest "
            "on one sample. Write that value in a draft, and pass the draft in `after`."
        )

    def write_unsettled(self, key: str, value: Any) -> None:
        with self.lock:
            if key not in self._before:
                self._before[key] = self.read(key).value
            self._put(key, value)

    def apply(self, step: str, writes: Mapping[str, Any], unvoted: Mapping[str, bool]) -> None:
        with self.lock:
            for key, value in writes.items():
                self._settle(key, value)
                self._unvoted.pop(key, None)
                if key in unvoted and value is not _ABSENT:
                    self._unvoted[key] = step, self.data[key], wording(value), unvoted[key]

    def restore(self, ledger_keys: Collection[str]) -> None:
        with self.lock:
            for key in [key for key in self._before if encodable(key) in ledger_keys]:
                self._settle(key, self._before[key])

    def _settle(self, key: str, value: Any) -> None:
        self._put(key, value)
        if key in self._before:
            del self._before[key]
            self._baselines.setdefault(encodable(key), []).append(self.tick())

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
        value, sequence, complaint = (
            self._store.read(key) if live else self._store.first_read(key, self._snapshot)
        )
        if complaint:
            self._trace.refuse(Unprovable(complaint))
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
        return sum(1 for _ in self)

    def _remember(self, *keys: str | None) -> None:
        with self._trace.unobtrusive():
            for key in keys:
                self._store.first_read(key, self._snapshot)


def _digest(value: Any) -> str:
    return "absent" if value is _ABSENT else result_digest(value, ())
