"""The steps that one invocation of a graph has taken, which are the path of the next."""

import itertools
import threading
from collections import Counter, OrderedDict
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import ParentCommand
from langgraph.types import Command

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import short_name
from arbiterd._errors import UsageError
from arbiterd.langgraph._unvoted import Unvoted, writes_in

_MOST_PAUSED = 10_000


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
        self.drafts: dict[str, int] = {}
        """The given nodes in which a model ran, each with the step of its first turn."""
        self.unvoted: dict[Unvoted, int] = {}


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
        self._made: list[Unvoted] = []
        self._drafts: set[str] = set()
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
            earlier = self._drafts | {name for name, step in self.trail.drafts.items() if step < self.step}
        return earlier | self.trail.outer.drafts() if self.trail.outer else earlier

    def unvoted(self) -> list[Unvoted]:
        """The parts of its state that may rest on something which a vote left out."""
        with self.trail.lock:
            earlier = [each for each, step in self.trail.unvoted.items() if step < self.step]
        anywhere = [*self._made, *(self.trail.outer.unvoted() if self.trail.outer else ())]
        if self._is_sent:  # A Send's argument may have been made from any part.
            anywhere, earlier = [*anywhere, *earlier], []
        placed = [each for each in earlier if each.key in writes_in(self.state)]
        return [*placed, *(each._replace(key="") for each in anywhere)]

    def leave(self, node: pb.Node) -> None:
        """Adds its turn to the path of later tasks."""
        with self.trail.lock:
            self.trail.last[self.name] = self.step, node

    def leave_draft(self, name: str) -> None:
        with self.trail.lock:
            self._drafts.add(name)
            self.trail.drafts.setdefault(name, self.step)
        if self.trail.outer:
            self.trail.outer.leave_draft(name)

    def leave_out(self, parts: list[Unvoted], update: Any) -> None:
        """Notes the parts of a winner's update that the vote did not cover."""
        self._made += parts
        self._voted_update = update

    def end(self, update: Any) -> None:
        parts = self._made
        if update is not self._voted_update:
            # Code that is not watched may have put what it was given into anything that it returns.
            parts = [each._replace(key=key) for each in self.unvoted() for key in writes_in(update)]
        with self.trail.lock:
            self.trail.unvoted = dict.fromkeys(parts, self.step) | self.trail.unvoted
        if self.trail.outer:
            self.trail.outer._made += [each for each in self._made if not each.by_agent]


class _Runs(BaseCallbackHandler):
    """Follows LangChain's runs, since nothing in a node's config stands for the invocation of its graph."""

    run_inline = ignore_llm = ignore_chat_model = True

    def __init__(self) -> None:
        self.trails: dict[UUID | None, Trail] = {}
        self._tasks: dict[UUID, Task] = {}
        self._paused: OrderedDict[object, tuple[dict[str, int], dict[Unvoted, int]]] = OrderedDict()

    def on_chain_start(
        self, serialized: Any, inputs: Any, *, run_id: UUID, parent_run_id: UUID | None = None, **about: Any
    ) -> None:
        parent = self.trails.get(parent_run_id)
        task = parent.outer if parent else None
        metadata = about.get("metadata") or {}
        if parent and f"graph:step:{metadata.get('langgraph_step')}" in (about.get("tags") or ()):
            task = self._tasks[run_id] = Task(parent, metadata, inputs)
            self._take_up(parent, metadata)
        resumes = bool(task) or inputs is None or isinstance(inputs, Command)
        self.trails[run_id] = Trail(run_id, task, resumes=resumes)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        if task := self._tasks.pop(run_id, None):
            task.end(outputs)
        if (trail := self.trails.pop(run_id, None)) and trail.place and (trail.drafts or trail.unvoted):
            self._paused[trail.place] = trail.drafts, trail.unvoted
            if len(self._paused) > _MOST_PAUSED:
                self._paused.popitem(last=False)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        # A Command for the parent graph travels as an exception.
        self.on_chain_end(error.args[0] if isinstance(error, ParentCommand) else None, run_id=run_id)

    def _take_up(self, trail: Trail, metadata: dict[str, Any]) -> None:
        """A pause makes no sample safe, so a graph that is resumed remembers those in its state."""
        with trail.lock:
            if trail.place is None and (thread := metadata.get("thread_id")) is not None:
                trail.place = str(thread), metadata["langgraph_checkpoint_ns"].rpartition("|")[0]
                if (paused := self._paused.pop(trail.place, None)) and trail.resumes:
                    trail.drafts, trail.unvoted = paused


_runs = _Runs()
register_configure_hook(ContextVar("arbiterd_runs", default=_runs), inheritable=True)


def task_of(config: RunnableConfig) -> Task:
    if "langgraph_node" not in config.get("metadata", {}):
        raise UsageError("a voted or given node must be run by a LangGraph graph")
    run = _runs.trails.get(getattr(config.get("callbacks"), "parent_run_id", None))
    # The invocation may have begun before this module was imported.
    return (run and run.outer) or Task(Trail("", None), config["metadata"])
