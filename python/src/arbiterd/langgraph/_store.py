"""A branch's view of the graph's Store."""

import asyncio
from collections.abc import Iterable
from typing import Any, Self

from langgraph.store.base import BaseStore, GetOp, ListNamespacesOp, Op, PutOp, Result, SearchOp
from langgraph.store.memory import InMemoryStore

from arbiterd._canonical import canonical, private_copy, short_key
from arbiterd._steps.memo import Answer
from arbiterd._steps.trace import Trace


class _View(BaseStore):
    def __init__(self, store: BaseStore, trace: Trace) -> None:
        self.supports_ttl, self.ttl_config = store.supports_ttl, store.ttl_config
        self._store, self._trace = store, trace

    def __deepcopy__(self, _: object) -> Self:
        return self


class Overlay(_View):
    """Reads see the branch's own writes, over answers that all branches of the step share."""

    def __init__(self, store: BaseStore, trace: Trace) -> None:
        super().__init__(store, trace)
        self._writes: dict[tuple[tuple[str, ...], str], PutOp] = {}
        self._own = InMemoryStore()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return [private_copy(self._perform(op)) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def writes(self) -> list[PutOp]:
        return list(self._writes.values())

    def _perform(self, op: Op) -> Any:
        if isinstance(op, PutOp):
            with self._trace.open():
                write = private_copy(op)
                self._writes[op.namespace, op.key] = write
                return self._own.batch([write])[0]
        if isinstance(op, GetOp):
            own = (op.namespace, op.key) in self._writes
            return self._read_own(op) if own else self._read(op, (*op.namespace, op.key))
        return self._page(op)

    def _page(self, op: SearchOp | ListNamespacesOp) -> list[Any]:
        end = op.offset + op.limit
        # Each write of the branch's own may hide one stored item.
        wide = op._replace(offset=0, limit=end + len(self._writes))
        if isinstance(wide, ListNamespacesOp):
            return sorted({*self._read(wide, ()), *self._read_own(wide)})[op.offset : end]
        stored = self._read(wide, wide.namespace_prefix)
        visible = [item for item in stored if (item.namespace, item.key) not in self._writes]
        return [*visible, *self._read_own(wide)][op.offset : end]

    def _read_own(self, op: Op) -> Any:
        with self._trace.open():
            return self._own.batch([op])[0]

    def _read(self, op: Op, path: tuple[str, ...]) -> Any:
        with self._trace.open():
            self._trace.ledger.reads.add(key=short_key(".".join(path)), prefix=not isinstance(op, GetOp))
        answer = self._trace.memo.get(_question(op), lambda: Answer(private_copy(self._store.batch([op])[0])))
        return answer.value


class Watched(_View):
    """The store itself, for shadow mode's first branch. The others are shown what it read."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        ops = list(ops)
        return self._noted(ops, self._store.batch(ops))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        ops = list(ops)
        return self._noted(ops, await self._store.abatch(ops))

    def _noted(self, ops: list[Op], results: list[Result]) -> list[Result]:
        with self._trace.unobtrusive():
            for op, result in zip(ops, results, strict=True):
                if not isinstance(op, PutOp):
                    self._trace.memo.keep(_question(op), Answer(private_copy(result)))
        return results


def _question(op: Op) -> tuple[type, str]:
    return type(op), canonical(op)
