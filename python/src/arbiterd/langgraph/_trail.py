"""The steps that one invocation of a graph has taken, which are the path of the next."""

import itertools
import threading
from collections import Counter
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langchain_core.tracers.context import register_configure_hook

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import short_name
from arbiterd._errors import UsageError


class Trail:
    """It keeps the last turn of each node. Any of them may have written the state that a later one reads."""

    def __init__(self, run_id: object, outer: "Task | None") -> None:
        self.run_id = run_id
        self.outer = outer
        """The task of another graph, inside which this one runs."""
        self.lock = threading.Lock()
        self.turns: Counter[str] = Counter()
        self.last: dict[str, tuple[int, pb.Node]] = {}


class Task:
    """One attempt at running a node."""

    def __init__(self, trail: Trail, metadata: dict[str, Any]) -> None:
        self.trail = trail
        self.name = short_name(metadata["langgraph_node"])
        self.step: int = metadata["langgraph_step"]
        self.namespace: str = metadata["langgraph_checkpoint_ns"]
        self.votes = itertools.count()
        """Numbers the calls that it makes of voted Runnables."""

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


class _Runs(BaseCallbackHandler):
    """Follows LangChain's runs, since nothing in a node's config stands for the invocation of its graph."""

    run_inline = ignore_llm = ignore_chat_model = True

    def __init__(self) -> None:
        self.trails: dict[UUID | None, Trail] = {}

    def on_chain_start(
        self, serialized: Any, inputs: Any, *, run_id: UUID, parent_run_id: UUID | None = None, **about: Any
    ) -> None:
        parent = self.trails.get(parent_run_id)
        task = parent.outer if parent else None
        metadata = about.get("metadata") or {}
        if parent and f"graph:step:{metadata.get('langgraph_step')}" in (about.get("tags") or ()):
            task = Task(parent, metadata)
        self.trails[run_id] = Trail(run_id, task)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        self.trails.pop(run_id, None)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self.trails.pop(run_id, None)


_runs = _Runs()
register_configure_hook(ContextVar("arbiterd_runs", default=_runs), inheritable=True)


def task_of(config: RunnableConfig) -> Task:
    if "langgraph_node" not in config.get("metadata", {}):
        raise UsageError("a voted or given node must be run by a LangGraph graph")
    run = _runs.trails.get(getattr(config.get("callbacks"), "parent_run_id", None))
    # The invocation may have begun before this module was imported.
    return (run and run.outer) or Task(Trail("", None), config["metadata"])
