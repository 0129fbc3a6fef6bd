"""All that the adapter needs of LangGraph and for which LangGraph has no public interface."""

import dataclasses
import itertools
from collections import deque
from collections.abc import Callable
from typing import Any, NoReturn

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph._internal import _constants as keys
from langgraph._internal._runnable import RunnableCallable, coerce_to_runnable, is_async_callable
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.runtime import Runtime

__all__ = ["RunnableCallable", "coerce_to_runnable", "is_async_callable"]


def checkpointer(config: RunnableConfig) -> BaseCheckpointSaver[Any] | None:
    saver = config["configurable"].get(keys.CONFIG_KEY_CHECKPOINTER)
    return saver if isinstance(saver, BaseCheckpointSaver) else None


def has_written() -> bool:
    """Whether the node that runs here has written its update, so that only its edges are left to run."""
    settings = (var_child_runnable_config.get() or {}).get("configurable", {})
    writes = getattr(settings.get(keys.CONFIG_KEY_SEND), "__self__", None)
    return isinstance(writes, deque) and bool(writes)


def user_settings(config: RunnableConfig) -> dict[str, Any]:
    """The entries of `configurable` that are not LangGraph's own."""
    entries = config["configurable"].items()
    return {name: value for name, value in entries if not name.startswith(("__", "checkpoint_"))}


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
