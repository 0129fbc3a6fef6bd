"""A step that is not voted on."""

import inspect
import threading
from collections.abc import Sequence
from typing import Any

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import canonical, digest, private_copy
from arbiterd._errors import ArbiterError, Overturned, UsageError
from arbiterd._host import Host
from arbiterd._replies.reply import message_view
from arbiterd._steps.graph import Graph
from arbiterd._steps.node import Node


def given_ballot(value: object) -> str:
    try:
        return digest(canonical(value, view=message_view, by_identity=True))
    except (ArbiterError, RecursionError):
        # Nothing is compared with a given value, so one that cannot be read only needs a name.
        return f"object {id(value)}"


class GivenNode(Node):
    def __init__(self, graph: Graph, name: str, source: Any, dependencies: Sequence[Node]) -> None:
        if inspect.iscoroutinefunction(source):
            raise UsageError(f"the given step {name!r} is async: await it, and give its result")
        super().__init__(graph.next_id(name), dependencies)
        self._graph = graph
        self._source = source
        self._turn = threading.Lock()
        self._replaced = False
        self._compute()
        graph.add(self)

    @property
    def overturned(self) -> bool:
        return self.final is None and (self._outdated() or any(each.overturned for each in self.dependencies))

    def value(self) -> Any:
        return self.result if self._graph.settings.shadow else super().value()

    def message(self) -> pb.Node:
        return self.final or pb.Node(
            id=self.id,
            depends_on=self.dependency_ids(),
            given=pb.Given(value=self.ballot, inputs=self._consumed, replaced=self._replaced),
            value_match=pb.VALUE_MATCH_EXACT,
        )

    def settle(self, host: Host) -> None:
        with self._turn:
            self.repair_dependencies(host)
            if not self._outdated():
                return
            if not callable(self._source):
                raise Overturned(f"{self.id!r} was made from a value that has been overturned")
            self._replaced = True
            self._compute()
            self._graph.update(self)

    def _outdated(self) -> bool:
        return self.final is None and self._consumed != self.inputs()

    def _compute(self) -> None:
        with self._graph.lock:
            consumed, arguments = self.inputs(), [each.value() for each in self.dependencies]
        result = self._source(*arguments) if callable(self._source) else self._source
        kept = result if self._graph.settings.shadow else private_copy(result)
        with self._graph.lock:
            self.result, self.ballot, self._consumed = kept, given_ballot(result), consumed
