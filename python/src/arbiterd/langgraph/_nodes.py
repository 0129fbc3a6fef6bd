"""Wrapping a node so that LangGraph takes it for the original."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable
from langgraph.config import get_config

from arbiterd._host import Host, off_loop
from arbiterd._machine.node import given_message
from arbiterd._replies.langchain import overhear
from arbiterd._replies.provenance import own_id
from arbiterd._replies.shapes import is_response
from arbiterd._replies.unvoted import wording
from arbiterd._transport.settings import Settings
from arbiterd.langgraph._branch import current
from arbiterd.langgraph._gate import Gate
from arbiterd.langgraph._options import NodeOptions, runnable
from arbiterd.langgraph._pregel import RunnableCallable, is_async_callable
from arbiterd.langgraph._runs import task_of
from arbiterd.langgraph._unvoted import writes_in


def voted(settings: Settings, node: Any, options: NodeOptions) -> Any:
    gate = Gate(settings, runnable(node), options)

    async def arun(state: Any) -> Any:
        return await off_loop(lambda host: gate(state, host))

    return _standing_in(node, lambda state: gate(state, Host()), arun, runs_in_place=settings.shadow)


def given(node: Any) -> Any:
    inner = runnable(node)

    async def arun(state: Any) -> Any:
        noted = _begin_given_turn()
        return noted(await inner.ainvoke(state, get_config()))

    def run(state: Any) -> Any:
        noted = _begin_given_turn()
        return noted(inner.invoke(state, get_config()))

    return _standing_in(node, run, arun, runs_in_place=True)


def _begin_given_turn() -> Callable[[Any], Any]:
    """Pass the update through what this returns. If a model has run by then, the turn is a draft."""
    if current.get():
        return lambda update: update
    task, heard = task_of(get_config()), list[object]()
    # The models of a voted node inside it have had their vote.
    overhear(lambda response: None if current.get() else heard.append(response))

    def noted(update: Any) -> Any:
        if heard or any(map(_is_from_a_provider, writes_in(update).values())):
            task.leave_draft(task.name)
        else:
            task.leave(given_message(task.next_id(), wording(update)))
        return update

    return noted


def _is_from_a_provider(value: Any) -> bool:
    """Plain code writes messages too, but only a provider's response has an id of its own."""
    return not isinstance(value, BaseMessage) and bool(own_id(value)) and is_response(value)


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
