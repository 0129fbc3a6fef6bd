"""The steps that one invocation of a graph has taken, which are the path of the next."""

import itertools
import threading
from collections import Counter
from typing import Any

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import short_name
from arbiterd.langgraph._unvoted import Unvoted, writes_in


class Trail:
    """It keeps the last turn of each node. Any of them may have written the state that a later one reads."""

    def __init__(self, run_id: object, outer: "Task | None", *, resumes: bool = False) -> None:
        self.run_id, self.resumes = run_id, resumes
        self.place: object = None
        """Its graph's thread and namespace, once a task has shown them."""
        self.outer = outer
        """The task of another graph, inside which this one runs."""
        self.lock = threading.Lock()
        self.turns: Counter[str] = Counter()
        self.last: dict[str, tuple[int, pb.Node]] = {}
        self.drafts = dict.fromkeys(outer.drafts() if outer else (), -1)
        """The given nodes in which a model ran, each with the step of its first turn."""
        self.unvoted = {each.anywhere(): -1 for each in (outer.unvoted() if outer else ())}
        """Each comes with the step that first put it into the state."""


class Task:
    """One attempt at running a node."""

    def __init__(self, trail: Trail, metadata: dict[str, Any], state: Any = None) -> None:
        self.trail, self.state = trail, state
        self.name = short_name(metadata["langgraph_node"])
        self.step: int = metadata["langgraph_step"]
        self.namespace: str = metadata["langgraph_checkpoint_ns"]
        self.votes = itertools.count()
        """Numbers the calls that it makes of voted Runnables."""
        self._is_sent = "__pregel_push" in metadata.get("langgraph_triggers", ())
        self._own_drafts: set[str] = set()
        self._own_unvoted: set[Unvoted] = set()
        self._voted_update: Any = self

    def next_id(self) -> str:
        with self.trail.lock:
            self.trail.turns[self.name] += 1
            turn = self.trail.turns[self.name]
        return self.name if turn == 1 else f"{self.name}#{turn}"

    def path(self) -> list[pb.Node]:
        with self.trail.lock:
            return [node for step, node in self.trail.last.values() if step != self.step]

    def drafts(self) -> set[str]:
        with self.trail.lock:
            return self._own_drafts | {name for name, step in self.trail.drafts.items() if step < self.step}

    def unvoted(self) -> set[Unvoted]:
        """The parts of its state that may rest on something which a vote left out."""
        with self.trail.lock:
            parts = {each.anywhere() for each in self._own_unvoted}
            earlier = [each for each, step in self.trail.unvoted.items() if step < self.step]
        if self._is_sent:  # A Send's argument may have been made from any part.
            return parts | {each.anywhere() for each in earlier}
        return parts | {each for each in earlier if each.key is None or each.key in writes_in(self.state)}

    def leave(self, node: pb.Node) -> None:
        """Adds its turn to the path of later tasks."""
        with self.trail.lock:
            self.trail.last[self.name] = self.step, node

    def leave_draft(self, name: str) -> None:
        with self.trail.lock:
            self._own_drafts.add(name)
            self.trail.drafts.setdefault(name, self.step)
        if self.trail.outer:
            self.trail.outer.leave_draft(name)

    def leave_out(self, parts: set[Unvoted], update: Any) -> None:
        """Notes the parts of a winner's update that the vote did not cover."""
        with self.trail.lock:
            self._own_unvoted |= parts
            self._voted_update = update
        if self.trail.outer:
            self.trail.outer.leave_out({each for each in parts if not each.by_agent}, self)

    def end(self, update: Any) -> None:
        parts = self._own_unvoted
        if update is not self._voted_update:
            # Code that is not watched may have put what it was given into anything that it returns.
            parts = {each._replace(key=key) for each in self.unvoted() for key in writes_in(update)}
        with self.trail.lock:
            for each in parts:
                self.trail.unvoted.setdefault(each, self.step)
