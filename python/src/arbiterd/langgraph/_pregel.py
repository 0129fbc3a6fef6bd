"""All that the adapter needs of LangGraph and for which LangGraph has no public interface."""

import dataclasses
import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn

from langchain_core.runnables import RunnableConfig
from langgraph._internal import _constants as keys
from langgraph._internal._runnable import RunnableCallable, coerce_to_runnable, is_async_callable
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.runtime import Runtime

from arbiterd._errors import UsageError

__all__ = ["RunnableCallable", "coerce_to_runnable", "is_async_callable"]


def invocation(config: RunnableConfig) -> Any:
    """The object that runs this invocation of the node's own graph."""
    call = config["configurable"].get(keys.CONFIG_KEY_CALL)
    # A node with a timeout gets the function inside a guard.
    while inspect.isfunction(call):
        call = inspect.getclosurevars(call).nonlocals.get("call")
    if call is None:
        raise UsageError("a voted node must be run by a LangGraph graph")
    return call.keywords["schedule_task"].__self__


def checkpointer(config: RunnableConfig) -> BaseCheckpointSaver[Any] | None:
    saver = config["configurable"].get(keys.CONFIG_KEY_CHECKPOINTER)
    return saver if isinstance(saver, BaseCheckpointSaver) else None


def enclosing_tasks(config: RunnableConfig) -> Iterator[RunnableConfig]:
    """This task's config, and that of the task in each graph around it."""
    while config["configurable"].get(keys.CONFIG_KEY_CALL) and "langgraph_path" in config.get("metadata", {}):
        yield config
        config = invocation(config).config


def checkpoint_source(config: RunnableConfig) -> str:
    """What made the checkpoint from which the task runs."""
    return str(invocation(config).checkpoint_metadata.get("source"))


def nodes(config: RunnableConfig) -> list[Any]:
    return bodies(invocation(config).nodes)


def bodies(by_name: Mapping[str, Any]) -> list[Any]:
    """What runs in each of a graph's nodes."""
    return [node.bound for node in by_name.values()]


def own_node(config: RunnableConfig) -> Any:
    """None for a task of the functional API."""
    return invocation(config).nodes.get(config["metadata"]["langgraph_node"])


def routers(config: RunnableConfig) -> Iterator[Any]:
    """What runs in the conditional edges that leave this node."""
    node = own_node(config)
    for writer in node.writers if node else ():
        yield getattr(getattr(getattr(writer, "func", None), "__self__", None), "path", None)


def with_runtime(config: RunnableConfig, runtime: Runtime[Any]) -> RunnableConfig:
    return {**config, "configurable": config["configurable"] | {keys.CONFIG_KEY_RUNTIME: runtime}}


def cut_off(config: RunnableConfig, refuse: Callable[[str], NoReturn]) -> RunnableConfig:
    """The config less every way to write to the graph, its checkpoints or its stream."""
    dropped = (keys.CONFIG_KEY_STREAM, keys.CONFIG_KEY_DURABILITY)
    kept = {name: value for name, value in config["configurable"].items() if name not in dropped}
    private = {
        keys.CONFIG_KEY_SCRATCHPAD: dataclasses.replace(
            kept[keys.CONFIG_KEY_SCRATCHPAD],
            call_counter=itertools.count().__next__,
            interrupt_counter=itertools.count().__next__,
            subgraph_counter=itertools.count().__next__,
            get_null_resume=lambda _: None,
            resume=[],
        ),
        keys.CONFIG_KEY_CHECKPOINTER: None,
        keys.CONFIG_KEY_CACHE: None,
        keys.CONFIG_KEY_RESUMING: False,
        keys.CONFIG_KEY_RESUME_MAP: None,
        keys.CONFIG_KEY_SEND: lambda *_, **__: refuse("write to the state but by returning an update"),
        keys.CONFIG_KEY_CALL: lambda *_, **__: refuse("call a @task, whose result all branches would share"),
    }
    return {**config, "configurable": kept | private}


class Answers:
    """The answers that people have given to a task's interrupts. LangGraph hands them out by position."""

    def __init__(self, config: RunnableConfig) -> None:
        self.used = 0
        self._pad = config["configurable"][keys.CONFIG_KEY_SCRATCHPAD]
        counted = dataclasses.replace(self._pad, interrupt_counter=self._next)
        self.config: RunnableConfig = {
            **config,
            "configurable": config["configurable"] | {keys.CONFIG_KEY_SCRATCHPAD: counted},
        }
        """The config under which `interrupt` counts toward `used`."""

    def skip(self, count: int) -> None:
        """Passes over answers that went to work which is finished, and will not ask again."""
        for _ in range(min(count, len(self._pad.resume))):
            self._next()

    def latest(self) -> Any:
        unused = self._pad.get_null_resume(False)
        return next(reversed(self._pad.resume), None) if unused is None else unused

    def _next(self) -> int:
        self.used += 1
        return int(self._pad.interrupt_counter())
