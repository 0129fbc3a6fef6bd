"""Wrapping a node so that LangGraph takes it for the original."""

import functools
from collections.abc import Awaitable, Callable, Collection
from typing import Any

from langchain_core.runnables import Runnable
from langgraph.config import get_config
from langgraph.pregel import Pregel

from arbiterd._cost import Cost
from arbiterd._errors import Ungateable, UsageError
from arbiterd._host import Host, off_loop
from arbiterd._steps.given import given_ballot
from arbiterd._steps.node import given_message
from arbiterd._steps.options import StepOptions, VotingKeywords
from arbiterd._target import FindTargets
from arbiterd._transport.settings import Settings
from arbiterd.langgraph._branch import current
from arbiterd.langgraph._gate import Gate
from arbiterd.langgraph._models import bypass_caches
from arbiterd.langgraph._pregel import RunnableCallable, coerce_to_runnable, is_async_callable
from arbiterd.langgraph._reach import GIVEN, VOTED, reachable
from arbiterd.langgraph._threads import follow_into_thread_pools
from arbiterd.langgraph._toolbox import Toolbox
from arbiterd.langgraph._tools import intercept_tools
from arbiterd.langgraph._trail import trail_of


class NodeOptions:
    def __init__(
        self, targets: FindTargets | None, on_cost: Callable[[Cost], None] | None, keywords: VotingKeywords
    ) -> None:
        if unknown := keywords.keys() - VotingKeywords.__optional_keys__:
            raise UsageError(f"a voted node has no option {min(unknown)!r}")
        if targets is not None and not callable(targets):
            raise UsageError("targets must be a function of a tool call and the state")
        self.targets, self.on_cost, self.steps = targets, on_cost, StepOptions(**keywords)
        self.check = runnable(self.steps.cross_check) if self.steps.cross_check else None


def voted(
    settings: Settings, node: Any, tools: Collection[Any], effects: Collection[Any], options: NodeOptions
) -> Any:
    inner = runnable(node)
    if not settings.shadow and any(_remembers(each) for each in reachable([inner])):
        raise Ungateable(
            "the node has a subgraph with checkpointer=True, whose memory a branch cannot see. Gate the "
            "subgraph's own model node with key=tool_calls, or compile it with no checkpointer."
        )
    box = Toolbox(tools, effects, options.steps, options.targets)
    gate = Gate(settings, inner, options.check, box, options.on_cost)
    intercept_tools()
    follow_into_thread_pools()

    def run(state: Any) -> Any:
        bypass_caches()
        return gate(state, Host())

    async def arun(state: Any) -> Any:
        bypass_caches()
        return await off_loop(lambda host: gate(state, host))

    return _marked(_standing_in(node, run, arun, runs_in_place=settings.shadow), VOTED, node)


def _remembers(part: Any) -> bool:
    return isinstance(part, Pregel) and part.checkpointer is True


def given(node: Any) -> Any:
    inner = runnable(node)

    def noted(update: Any) -> Any:
        if current.get() is None:
            config = get_config()
            trail = trail_of(config)
            trail.add(config, given_message(trail.next_id(config), given_ballot(update)))
        return update

    async def arun(state: Any) -> Any:
        return noted(await inner.ainvoke(state, get_config()))

    def run(state: Any) -> Any:
        return noted(inner.invoke(state, get_config()))

    return _marked(_standing_in(node, run, arun, runs_in_place=True), GIVEN, node)


def _marked(wrapper: Any, mark: str, node: Any) -> Any:
    setattr(wrapper, mark, node)
    return wrapper


def runnable(node: Any) -> Runnable[Any, Any]:
    if not (callable(node) or isinstance(node, Runnable)):
        raise UsageError(f"a node must be a function or a Runnable, not {type(node).__name__}")
    return coerce_to_runnable(node, name=None, trace=False)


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
