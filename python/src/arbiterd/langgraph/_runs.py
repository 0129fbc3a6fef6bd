"""Finding the trail and the task that a node runs in."""

from collections import OrderedDict
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import ParentCommand
from langgraph.types import Command

from arbiterd._errors import UsageError
from arbiterd.langgraph._trail import Task, Trail
from arbiterd.langgraph._unvoted import Unvoted

_MOST_PAUSED = 10_000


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
                    trail.drafts |= paused[0]
                    trail.unvoted |= paused[1]


_runs = _Runs()
register_configure_hook(ContextVar("arbiterd_runs", default=_runs), inheritable=True)


def task_of(config: RunnableConfig) -> Task:
    if "langgraph_node" not in config.get("metadata", {}):
        raise UsageError("a voted or given node must be run by a LangGraph graph")
    run = _runs.trails.get(getattr(config.get("callbacks"), "parent_run_id", None))
    # The invocation may have begun before this module was imported.
    return (run and run.outer) or Task(Trail("", None), config["metadata"])
