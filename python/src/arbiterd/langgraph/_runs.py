"""Finding the task or the branch for which code runs."""

import copy
import threading
import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import ParentCommand

from arbiterd._errors import UsageError
from arbiterd._replies.langchain import is_overheard
from arbiterd.langgraph import _threads
from arbiterd.langgraph._branch import Branch, by_tag, current
from arbiterd.langgraph._trail import Task, Trail


@dataclass(frozen=True)
class Place:
    task: Task | None = None
    branch: Branch | None = None
    pool: ThreadPoolExecutor | None = None
    """The shared pool in which the outermost run began. Nothing tells who gave it that job."""

    @property
    def is_running(self) -> bool:
        return self.branch.running if self.branch else bool(self.task and self.task.running)


@dataclass
class _Run:
    place: Place
    inputs: Any = None
    task: Task | None = None
    """The task that it is, if it is one."""
    trail: Trail | None = None
    """Set once it turns out to be a graph."""

    def begin(self, run_id: UUID) -> None:
        """A run that is cancelled may tell of no end, so it is also forgotten once LangChain drops its id."""
        _runs[key := copy.copy(run_id)] = self
        if isinstance(run_id, UUID):  # A caller's own id may be a string.
            self._watch = weakref.ref(run_id, lambda _: _runs.pop(key, None))


_runs: dict[UUID | None, _Run] = {}
_lock = threading.Lock()
_starters: weakref.WeakKeyDictionary[object, Place] = weakref.WeakKeyDictionary()
"""Where each thread and each pool was started."""


def here(parent_run_id: UUID | None = None, tags: Sequence[str] | None = None, **_: Any) -> Place:
    """A callback passes what it is told, since a config may have been handed to another thread."""
    callbacks = (var_child_runnable_config.get() or {}).get("callbacks")
    tagged = filter(None, map(by_tag.get, tags or getattr(callbacks, "tags", ())))
    if branch := current.get() or next(tagged, None):
        return Place(branch=branch)
    if run := _runs.get(parent_run_id) or _runs.get(getattr(callbacks, "parent_run_id", None)):
        return run.place
    if _threads.has_context.get():
        return Place()
    thread = threading.current_thread()
    pool = _threads.pool_of(thread)
    starter = _starters.get(pool or thread, Place())
    # A pool may outlive its founder, and go on to serve others.
    if starter.is_running or (starter.branch and not pool):
        return starter
    return Place(pool=pool)


def _note_starter(thread: threading.Thread) -> None:
    place, pool = here(), _threads.pool_of(thread)
    if place.branch or (place.task and not is_overheard()):
        _starters[thread] = place
        if pool and _threads.founds_a_pool(thread):
            _starters[pool] = place


_threads.on_start(_note_starter)


def task_of(config: RunnableConfig) -> Task:
    if "langgraph_node" not in config.get("metadata", {}):
        raise UsageError("a voted or given node must be run by a LangGraph graph")
    # The invocation may have begun before this module was imported.
    return here().task or Task(Trail("", None, None, config["metadata"]), config["metadata"], None)


class Follower(BaseCallbackHandler):
    """Follows LangChain's runs, since nothing in a node's config stands for the invocation of its graph."""

    run_inline = ignore_llm = ignore_chat_model = True

    def on_chain_start(
        self, serialized: Any, inputs: Any, *, run_id: UUID, parent_run_id: UUID | None = None, **about: Any
    ) -> None:
        tags, metadata = about.get("tags") or (), about.get("metadata") or {}
        place, parent, task = here(parent_run_id, tags), _runs.get(parent_run_id), None
        if parent and not place.branch and f"graph:step:{metadata.get('langgraph_step')}" in tags:
            with _lock:
                parent.trail = parent.trail or Trail(str(parent_run_id), place.task, parent.inputs, metadata)
            task = Task(parent.trail, metadata, inputs)
        _Run(replace(place, task=task or place.task), inputs, task).begin(run_id)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        run = _runs.pop(run_id, None)
        if run and run.task:
            run.task.end(outputs)
        if run and run.trail:
            run.trail.end(outputs)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        # A Command for the parent graph travels as an exception.
        self.on_chain_end(error.args[0] if isinstance(error, ParentCommand) else error, run_id=run_id)

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **about: Any) -> None:
        place = here(**about)
        # What answers a model's call is a tool's result, even if another model or agent wrote it.
        _Run(replace(place, task=None) if about.get("tool_call_id") else place).begin(run_id)

    on_tool_end, on_tool_error = on_chain_end, on_chain_error  # type: ignore[assignment]
