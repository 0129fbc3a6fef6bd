"""Who makes the tool calls that a voted node's reply asks for: the node itself, or the rest of its graph."""

import enum
import inspect
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode

from arbiterd.langgraph import _pregel
from arbiterd.langgraph._reach import GIVEN, VOTED, names_in, reachable

# Where a wrapper keeps what it wraps: ours, with_fallbacks, with_retry, a plain function's and a partial.
_WRAPPED = (GIVEN, "runnable", "bound", "func", "afunc")


class Caller(enum.Enum):
    NODE = enum.auto()
    GRAPH = enum.auto()
    UNCLEAR = enum.auto()


def caller_of(tool_name: str, config: RunnableConfig) -> Caller:
    """Asks the node's own graph, and then each graph around it."""
    callers = (_caller_in(tool_name, task) for task in _pregel.enclosing_tasks(config))
    return next((caller for caller in callers if caller is not Caller.NODE), Caller.NODE)


def _caller_in(tool_name: str, config: RunnableConfig) -> Caller:
    nodes = _pregel.nodes(config)
    others = [_unwrapped(node) for node in nodes]
    tool_nodes = [node for node in others if isinstance(node, ToolNode)]
    if any(tool_name in node.tools_by_name for node in tool_nodes):
        return Caller.GRAPH
    routed = any(_reads_tool_calls(_unwrapped(router)) for router in _pregel.routers(config))
    if routed:
        # Were the node to answer the call, the router would see none, and end the loop.
        return Caller.UNCLEAR if tool_nodes else Caller.GRAPH
    if any(map(_reads_tool_calls, others)):
        return Caller.UNCLEAR
    held_elsewhere = any(isinstance(each, BaseTool) and each.name == tool_name for each in reachable(nodes))
    return Caller.UNCLEAR if held_elsewhere else Caller.NODE


def is_voted_whole(config: RunnableConfig) -> bool:
    """Whether the task is a voted node, and not code that calls voted Runnables."""
    node = _pregel.own_node(config)
    return node is not None and _unwrapped(node.bound) is None


def _unwrapped(node: Any) -> Any:
    """None for a voted node, which makes no call that was not voted on."""
    if hasattr(node, VOTED):
        return None
    if not isinstance(node, ToolNode):
        for name in _WRAPPED:
            # A Runnable may pass unknown attributes on to what it wraps.
            if inspect.getattr_static(node, name, None) is not None and (inner := getattr(node, name)):
                return _unwrapped(inner)
    return node


def _reads_tool_calls(function: Any) -> bool:
    if not callable(function):
        return False
    function = inspect.unwrap(function if inspect.isroutine(function) else type(function).__call__)
    return "tool_calls" in names_in(getattr(function, "__code__", None))
