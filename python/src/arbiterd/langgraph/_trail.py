"""The steps that one invocation of a graph has taken, and what they have left unvoted in its state."""

import itertools
import threading
from collections import Counter, OrderedDict
from collections.abc import Iterable
from typing import Any

from langgraph.types import Command

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import short_name
from arbiterd.langgraph._unvoted import Cause, Unvoted, remember_summaries
from arbiterd.langgraph._updates import is_a_models, is_tool_results, outline, writes_in

_MOST_PAUSED = 10_000
_BEFORE_THE_START = -2

_paused: OrderedDict[object, dict[Unvoted, int]] = OrderedDict()
"""What the last invocation on each thread left unvoted."""


class Trail:
    """It keeps the last turn of each node. Any of them may have written the state that a later one reads."""

    def __init__(self, run_id: str, outer: "Task | None", inputs: Any, metadata: dict[str, Any]) -> None:
        """`outer` is the task of another graph, inside which this one runs. `metadata` is of any task."""
        self.run_id, self.outer = run_id, outer
        self.lock = threading.Lock()
        self.turns: Counter[str] = Counter()
        self.last: dict[str, tuple[int, pb.Node]] = {}
        self.unvoted = dict.fromkeys(outer.carried_into(inputs) if outer else (), _BEFORE_THE_START)
        """Each comes with the step that first put it into the state."""
        self.routed: dict[int, Unvoted] = {}
        """The steps in which a model ran in an edge. It may have written the next step's Sends."""
        thread, namespace = metadata.get("thread_id"), metadata["langgraph_checkpoint_ns"].rpartition("|")[0]
        self._thread = None if thread is None else (str(thread), namespace)
        # A pause makes no sample safe, so a graph that is resumed remembers those in its state.
        paused = _paused.pop(self._thread, {})
        if outer or inputs is None or isinstance(inputs, Command):
            self.unvoted |= paused
            self.tell_outer(each for each, step in paused.items() if step != _BEFORE_THE_START)

    def tell_outer(self, parts: Iterable[Unvoted]) -> None:
        if self.outer:
            self.outer.leave_out({each for each in parts if each.cause != Cause.AGENT})

    def end(self, outputs: Any) -> None:
        if self.outer:
            self.outer.receive(outputs, {each for each in self.unvoted if each.cause != Cause.AGENT})
        if self._thread and self.unvoted:
            _paused[self._thread] = self.unvoted
            if len(_paused) > _MOST_PAUSED:
                _paused.popitem(last=False)


class Task:
    """One attempt at running a node."""

    def __init__(self, trail: Trail, metadata: dict[str, Any], state: Any) -> None:
        self.trail, self.state = trail, state
        self.name = short_name(metadata["langgraph_node"])
        self.step: int = metadata["langgraph_step"]
        self.namespace: str = metadata["langgraph_checkpoint_ns"]
        self.running = True
        self.votes = itertools.count()
        """Numbers the calls that it makes of voted Runnables."""
        self.heard: list[str] = []
        """What the models said that ran in it with no vote."""
        self.accounted_for = False
        """A vote or a subgraph has run in it, so a reply in its update is no sign of another model."""
        self._sample = Unvoted(None, self.name, Cause.SAMPLED)
        self._is_sent = "__pregel_push" in metadata.get("langgraph_triggers", ())
        self._before = {key: outline(value) for key, value in writes_in(state).items()}
        self._own: set[Unvoted] = set()
        self._received: dict[str, tuple[Any, set[Unvoted]]] = {}
        if trail.outer:
            trail.outer.accounted_for = True

    def next_id(self) -> str:
        with self.trail.lock:
            self.trail.turns[self.name] += 1
            turn = self.trail.turns[self.name]
        return self.name if turn == 1 else f"{self.name}#{turn}"

    def path(self) -> list[pb.Node]:
        with self.trail.lock:
            return [node for step, node in self.trail.last.values() if step != self.step]

    def leave(self, node: pb.Node) -> None:
        """Adds its turn to the path of later tasks."""
        with self.trail.lock:
            self.trail.last[self.name] = self.step, node

    def unvoted(self) -> set[Unvoted]:
        """The parts of its state that may rest on one sample."""
        with self.trail.lock:
            parts = {each.anywhere() for each in self._own} | ({self._sample} if self.heard else set())
            earlier = [each for each, step in self.trail.unvoted.items() if step < self.step]
        if self._is_sent:  # A Send's argument may have been made from any part.
            routed = self.trail.routed.get(self.step - 1)
            return parts | {each.anywhere() for each in [*earlier, routed] if each}
        return parts | {each for each in earlier if each.key is None or each.key in self._before}

    def carried_into(self, made: Any) -> set[Unvoted]:
        """Code that is not watched may have put what it was given into anything that it has changed."""
        parts = self.unvoted()
        drafts = {each for each in parts if each.cause == Cause.DRAFT}
        changed = self._changes(made) if parts else {}
        return drafts | {
            each._replace(key=key)
            for each in parts - drafts
            for key in writes_in(made)
            if key in changed or key == each.key or self._is_sent
        }

    def leave_out(self, parts: set[Unvoted]) -> None:
        """Notes what has been written in it that no vote covers."""
        with self.trail.lock:
            self._own |= parts
        self.trail.tell_outer(parts)

    def receive(self, result: Any, parts: set[Unvoted]) -> None:
        """Notes the result of a vote or a subgraph. What it hands on of that holds only these parts."""
        for key, value in writes_in(result).items():
            self._received[key] = value, {each for each in parts if each.key == key}

    def route(self) -> None:
        """Notes that a model has run in an edge, after the node had written its update."""
        self.trail.routed[self.step] = self._sample

    def leave_as_draft(self, update: Any) -> bool:
        """For a given node. It is a draft if a model has run in it with no vote."""
        is_draft = self._is_sampled(update) or any(each.cause == Cause.SAMPLED for each in self._own)
        if is_draft:
            self.leave_out({self._sample._replace(cause=Cause.DRAFT)})
        return is_draft

    def end(self, update: Any) -> None:
        self.running = False
        if isinstance(update, BaseException):
            return
        if is_sampled := self._is_sampled(update):
            self.leave_out({self._sample})
            remember_summaries(update, self._sample)
        if not (parts := self.carried_into(update)):
            return
        answers = [key for key, value in writes_in(update).items() if is_tool_results(value)]
        for key, value in writes_in(update).items():
            received, its_parts = self._received.get(key, (self, set()))
            if received is value and not is_sampled:
                parts = {each for each in parts if each.key != key} | its_parts
            elif key in answers if is_sampled else answers:  # Tools' results are trusted.
                parts = {each for each in parts if each.key != key}
        with self.trail.lock:
            for each in parts:
                self.trail.unvoted.setdefault(each, self.step)

    def _is_sampled(self, update: Any) -> bool:
        changes, state = self._changes(update), writes_in(self.state)
        shown = (not self.accounted_for and is_a_models(each, state) for each in changes.values())
        return bool(self.heard) or any(shown)

    def _changes(self, made: Any) -> dict[str, Any]:
        return {key: each for key, each in writes_in(made).items() if outline(each) != self._before.get(key)}
