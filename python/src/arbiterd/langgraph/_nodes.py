"""Wrapping a node so that LangGraph takes it for the original."""

import functools
from collections.abc import Awaitable, Callable, Collection
from typing import Any

from langchain_core.runnables import Runnable
from langgraph._internal._runnable import RunnableCallable, coerce_to_runnable, is_async_callable
from langgraph.config import get_config

from arbiterd._errors import UsageError
from arbiterd._given import given_ballot
from arbiterd._host import Host, off_loop
from arbiterd._node import given_message
from arbiterd._options import StepOptions, VotingKeywords
from arbiterd._settings import Settings
from arbiterd.langgraph._gate import Gate
from arbiterd.langgraph._tools import Toolbox, intercept_tools
from arbiterd.langgraph._trail import this_trail


def voted(
    settings: Settings, node: Any, tools: Collection[Any], effects: Collection[Any], keywords: VotingKeywords
) -> Any:
    if unknown := keywords.keys() - VotingKeywords.__optional_keys__:
        raise UsageError(f"a voted node has no option {min(unknown)!r}")
    options = StepOptions(**keywords)
    intercept_tools()
    check = _runnable(options.cross_check) if options.cross_check else None
    gate = Gate(settings, _runnable(node), check, Toolbox(tools, effects, options))

    async def arun(state: Any) -> Any:
        return await off_loop(lambda host: gate(state, host))

    return _standing_in(node, lambda state: gate(state, Host()), arun)


def given(node: Any) -> Any:
    runnable = _runnable(node)

    def noted(update: Any) -> Any:
        config, trail = get_config(), this_trail()
        trail.add(config, given_message(trail.next_id(config), given_ballot(update)))
        return update

    async def arun(state: Any) -> Any:
        return noted(await runnable.ainvoke(state, get_config()))

    return _standing_in(node, lambda state: noted(runnable.invoke(state, get_config())), arun)


def _runnable(node: Any) -> Runnable[Any, Any]:
    if not (callable(node) or isinstance(node, Runnable)):
        raise UsageError(f"a node must be a function or a Runnable, not {type(node).__name__}")
    return coerce_to_runnable(node, name=None, trace=False)


def _standing_in(node: Any, run: Callable[[Any], Any], arun: Callable[[Any], Awaitable[Any]]) -> Any:
    if isinstance(node, Runnable):
        return RunnableCallable(run, arun, name=node.get_name(), trace=False)

    # LangGraph reads a function's name, input schema and destinations, and injects its keywords.
    def function(state: Any, **_: Any) -> Any:
        return run(state)

    async def coroutine(state: Any, **_: Any) -> Any:
        return await arun(state)

    return functools.wraps(node, updated=())(coroutine if is_async_callable(node) else function)
