"""What the steps of one run share: the clock, the evidence, the store and the branches in flight."""

import itertools
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, MutableMapping
from typing import Any

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import short_name
from arbiterd._errors import Cancelled, Refused, Unreachable, UsageError
from arbiterd._steps.attempt import Attempt
from arbiterd._steps.ballot import Choice
from arbiterd._steps.node import Node
from arbiterd._steps.store import RunStore
from arbiterd._transport.session import RunId, Session
from arbiterd._transport.settings import Settings, log

# Folding takes a new stream, so it is done in batches.
_FOLD_AT = 64
_NEVER_FOLDED = 16


class Graph:
    def __init__(
        self,
        settings: Settings,
        store: MutableMapping[str, Any],
        run_id: RunId,
        max_calls: int | None = None,
        on_overturn: Callable[[pb.Decision], None] = lambda decision: None,
    ) -> None:
        self.settings = settings
        self.session = Session(settings, run_id)
        self.tick: Callable[[], int] = itertools.count(1).__next__
        self.store = RunStore(store, self.tick, self.session.add_baseline)
        self.calls_left = math.inf if max_calls is None else max_calls
        self.closed = False
        self.lock = threading.Condition()
        """Guards the nodes and the attempts. It is never held over I/O or user code."""
        self.nodes: dict[str, Node] = {}
        self.in_flight: set[Attempt] = set()
        self.changed_at = 0
        self._heard_until = 0
        self._turns: Counter[str] = Counter()
        self._asking = threading.Lock()
        self._on_overturn = on_overturn

    def next_id(self, name: str) -> str:
        """Each turn of a loop is a node of its own: "act", "act#2", and so on."""
        if not name or short_name(name) != name:
            raise UsageError(f"a step's name must be 1 to 200 printable bytes with no '#', not {name!r}")
        with self.lock:
            self._turns[name] += 1
            return name if self._turns[name] == 1 else f"{name}#{self._turns[name]}"

    def add(self, node: Node) -> None:
        with self.lock:
            self.check_open()
            if len(self.nodes) >= _FOLD_AT:
                self._fold()
            self._introduce(node)
            node.started_at = self.tick()
            self.nodes[node.id] = node
            self.update(node)

    def update(self, node: Node) -> None:
        with self.lock:
            self.session.put_node(node.message())
            self.touch(node)

    def touch(self, node: Node) -> None:
        with self.lock:
            node.changed_at = self.changed_at = self.tick()
            self.lock.notify_all()

    def check_open(self) -> None:
        if self.closed:
            raise UsageError("the run is closed")

    def ask(self, node: Node) -> pb.Decision:
        return self.flush(node.id)[node.id]

    def flush(self, *node_ids: str) -> dict[str, pb.Decision]:
        """Tells the daemon what is new, and the nodes what it answered."""
        with self._asking:
            self.check_open()
            with self.lock:
                now = self.tick()
                if self.settings.shadow:
                    self._heard_until = now  # It must fold even if no daemon ever answers.
            decisions = self.session.ask(*node_ids)
            with self.lock:
                self._heard_until = now
                heard = [(self.nodes[id_], each) for id_, each in decisions.items() if id_ in self.nodes]
                overturned = [decision for node, decision in heard if node.hear(decision)]
        for decision in overturned:
            self._on_overturn(decision)
        return decisions

    def wait(self, since: int) -> None:
        """Returns once anything has changed after `since`. Meanwhile it times branches out."""
        with self.lock:
            while self.changed_at <= since:
                self.check_open()
                due = min(self.in_flight, key=lambda attempt: attempt.deadline, default=None)
                left = due.deadline - time.monotonic() if due else math.inf
                if due and left <= 0:
                    self.end(due)
                else:
                    self.lock.wait(min(left, threading.TIMEOUT_MAX))

    def end(
        self, attempt: Attempt, error: BaseException | None = None, vote: tuple[Choice, str] | None = None
    ) -> None:
        """Reports a branch, unless it has been reported."""
        with self.lock:
            if attempt not in self.in_flight:
                return
            self.in_flight.remove(attempt)
            if time.monotonic() >= attempt.deadline:
                attempt.error = TimeoutError(f"branch {attempt.id!r} ran out of time")
            elif vote:
                attempt.choice, attempt.ballot = vote
            else:
                attempt.error = error
            attempt.on_end(attempt)

    def close(self) -> None:
        if self.closed:
            return
        with self.lock:
            for attempt in list(self.in_flight):
                self.end(attempt, Cancelled())
        try:
            if self.session.owes_branches:
                self.flush()
        except (Unreachable, Refused) as error:
            log.warning("the run's last branches went unreported: %s", error)
        finally:
            with self._asking, self.lock:
                self.closed = True
                self.session.close()
                self.lock.notify_all()

    def _introduce(self, node: Node) -> None:
        """Brings back the summaries that a new node depends on."""
        for dependency in node.dependencies:
            if dependency.id not in self.session:
                self._introduce(dependency)
                self.session.put_node(dependency.message())

    def _fold(self) -> None:
        # A node's writes matter for as long as a step that ran beside it is undecided.
        busy = [node.started_at for node in self.nodes.values() if node.busy]
        horizon = min([self._heard_until, *busy])
        old: dict[str, Node] = {}
        for node in list(self.nodes.values())[:-_NEVER_FOLDED]:
            upstream_old = all(each.id in old or each.id not in self.nodes for each in node.dependencies)
            if upstream_old and node.foldable(horizon):
                old[node.id] = node
        if len(old) < _NEVER_FOLDED:
            return
        for node in old.values():
            node.fold()
        # A node takes its checker with it, however recent.
        self.nodes = {id_: node for id_, node in self.nodes.items() if node.final is None}
        live = self.nodes.values()
        summaries = {
            up.id: up.message() for node in live for up in node.dependencies if up.id not in self.nodes
        }
        self.session.fold(self.nodes, summaries, since=min((n.started_at for n in live), default=0))
