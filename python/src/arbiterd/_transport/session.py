"""A run's evidence, kept so that any daemon can be told it again."""

import copy
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from google.protobuf.message import Message

from arbiterd import arbiter_pb2 as pb
from arbiterd._errors import Escalated, Refused
from arbiterd._transport.connection import Stream
from arbiterd._transport.older import Downgrade, is_older_daemon, upgrade_needed
from arbiterd._transport.settings import Settings

_MESSAGE_BYTES = 1 << 20


class RunId(NamedTuple):
    value: str = ""
    named: bool = True
    """False if the client chose it, and may leave it out for an older daemon."""


class Session:
    """Evidence may be added from any thread, without blocking. Only one thread at a time may ask."""

    def __init__(self, settings: Settings, run_id: RunId) -> None:
        self.policy: pb.Policy | None = None
        """The policy with the daemon's defaults filled in, once a decision has shown it."""
        self._settings, self._run_id = settings, run_id
        self._lock = threading.Lock()
        self._nodes: dict[str, pb.Node] = {}
        self._branches: dict[str, pb.Branch] = {}
        self._baselines: list[pb.Baseline] = []
        self._answered: set[str] = set()
        self._unsent: dict[tuple[str, object], Message | str] = {}
        self._stream: Stream | None = None
        self._rewritten = False
        self._downgrade: Downgrade | None = None

    def __contains__(self, node_id: str) -> bool:
        return node_id in self._nodes

    @property
    def owes_branches(self) -> bool:
        """Whether the open stream has yet to hear of a branch."""
        with self._lock:
            return self._stream is not None and any(field == "branches" for field, _ in self._unsent)

    def put_node(self, node: pb.Node) -> None:
        with self._lock:
            self._nodes[node.id] = self._unsent["nodes", node.id] = node

    def add_branch(self, branch: pb.Branch) -> None:
        with self._lock:
            self._branches[branch.id] = self._unsent["branches", branch.id] = branch

    def add_baseline(self, baseline: pb.Baseline) -> None:
        with self._lock:
            self._baselines.append(baseline)
            self._unsent["baselines", baseline.sequence] = baseline

    def discard(self, branch_ids: Iterable[str]) -> None:
        with self._lock:
            for branch_id in branch_ids:
                self._branches[branch_id].status = pb.BRANCH_STATUS_DISCARDED
                self._unsent["discard", branch_id] = branch_id

    def fold(self, live: Collection[str], summaries: Mapping[str, pb.Node], since: int) -> None:
        """Keeps the live nodes, the summaries and the baselines after `since`, and drops the rest."""
        with self._lock:
            self._nodes = {**summaries, **{id_: node for id_, node in self._nodes.items() if id_ in live}}
            self._branches = {id_: branch for id_, branch in self._branches.items() if branch.node_id in live}
            self._baselines = [baseline for baseline in self._baselines if baseline.sequence > since]
            self._answered.intersection_update(live)
            self._unsent = {}
            # A stream cannot take evidence back.
            self._rewritten = True

    def ask(self, *node_ids: str) -> dict[str, pb.Decision]:
        """Sends what is new. Returns the decisions asked for, and those that may have changed."""
        decisions = self._persist(node_ids)
        if missing := [node_id for node_id in node_ids if node_id not in decisions]:
            raise Escalated(f"the daemon did not decide {missing[0]!r}")
        if abridged := [node_id for node_id, each in decisions.items() if each.abridged]:
            decisions |= self._persist(abridged)
        return decisions

    def close(self) -> None:
        if self._stream:
            self._stream.close()
        self._stream = None

    def _persist(self, node_ids: Collection[str]) -> dict[str, pb.Decision]:
        try:
            return self._settings.connection.persist(lambda timeout: self._exchange(node_ids, timeout))
        except Refused as error:
            if not is_older_daemon(error):
                raise
            if self._downgrade:
                raise upgrade_needed(error) from None
        self._downgrade = Downgrade()
        return self._persist(node_ids)

    def _exchange(self, node_ids: Collection[str], timeout: float) -> dict[str, pb.Decision]:
        with self._lock:
            if self._rewritten:
                self.close()
            fresh = self._stream is None
            unsent = [(field, item) for (field, _), item in self._unsent.items()]
            messages = list(_pack(self._everything() if fresh else unsent))
            self._unsent, self._rewritten = {}, False
            self._answered.update(node_ids)
            # A decision on part of the evidence means nothing, and may use up the notice of a change.
            messages[-1].decide.extend(sorted(self._answered if fresh or len(messages) > 1 else node_ids))
        messages[-1].explain = self.policy is None
        if self._downgrade:
            messages = [self._downgrade.apply(message) for message in messages]
        try:
            if self._stream is None:
                messages[0].policy.CopyFrom(self._settings.policy)
                messages[0].workflow = self._settings.workflow
                if self._run_id.named or not self._downgrade:
                    messages[0].run_id = self._run_id.value
                self._stream = self._settings.connection.open_stream()
            responses = [self._stream.exchange(message, timeout) for message in messages]
        except BaseException:
            if self._stream:
                self._stream.abort()
            self._stream = None
            raise
        for decision in responses[-1].decisions:
            if decision.HasField("explanation"):
                self.policy = copy.copy(decision.explanation.policy)
                decision.ClearField("explanation")
        return {decision.node_id: decision for decision in responses[-1].decisions}

    def _everything(self) -> Iterator[tuple[str, Message]]:
        yield from (("nodes", node) for node in self._nodes.values())
        yield from (("baselines", baseline) for baseline in self._baselines)
        yield from (("branches", branch) for branch in self._branches.values())


def _pack(items: Iterable[tuple[str, Message | str]]) -> Iterator[pb.ArbitrateStreamRequest]:
    message, size = pb.ArbitrateStreamRequest(), 0
    for field, item in items:
        item_size = len(item) if isinstance(item, str) else item.ByteSize()
        if size and size + item_size > _MESSAGE_BYTES:
            yield message
            message, size = pb.ArbitrateStreamRequest(), 0
        getattr(message, field).append(item)
        size += item_size
    yield message
