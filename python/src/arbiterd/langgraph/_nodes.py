"""Wrapping a node so that LangGraph takes it for the original."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any

from langchain_core.runnables import Runnable
from langgraph.config import get_config

from arbiterd._host import Host, off_loop
from arbiterd._machine.node import given_message
from arbiterd._replies.unvoted import wording
from arbiterd._transport.settings import Settings
from arbiterd.langgraph._gate import Gate
from arbiterd.langgraph._options import NodeOptions, runnable
from arbiterd.langgraph._pregel import RunnableCallable, is_async_callable
from arbiterd.langgraph._runs import here, task_of


def voted(settings: Settings, node: Any, options: NodeOptions) -> Any:
    gate = Gate(settings, runnable(node), options)

    async def arun(state: Any) -> Any:
        return await off_loop(lambda host: gate(state, host))

    return _standing_in(node, lambda state: gate(state, Host()), arun, runs_in_place=settings.shadow)


def given(node: Any) -> Any:
    inner = runnable(node)

    async def arun(state: Any) -> Any:
        return _noted(await inner.ainvoke(state, get_config()))

    return _standing_in(
        node, lambda state: _noted(inner.invoke(state, get_config())), arun, runs_in_place=True
    )


def _noted(update: Any) -> Any:
    """Puts a given node's turn on the path. If a model has run in it, the turn is a draft."""
    if not here().branch:
        task = task_of(get_config())
        if not task.leave_as_draft(update):
            task.leave(given_message(task.next_id(), wording(update)))
    return update


def _standing_in(
    node: Any, run: Callable[[Any], Any], arun: Callable[[Any], Awaitable[Any]], *, runs_in_place: bool
) -> Any:
    if isinstance(node, Runnable):
        subgraph = node if runs_in_place else None

        def invoke(state: Any) -> Any:
            # LangGraph finds a node's subgraph, for get_state, among the variables that it uses.
            _ = subgraph
            return run(state)

        return RunnableCallable(invoke, arun, name=node.get_name(), trace=False)

    # LangGraph reads a function's name, input schema and destinations, and injects its keywords.
    def function(state: Any, **_: Any) -> Any:
        return run(state)

    async def coroutine(state: Any, **_: Any) -> Any:
        return await arun(state)

    return functools.wraps(node, updated=())(coroutine if is_async_callable(node) else function)
