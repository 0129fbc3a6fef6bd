"""The options of a voted node."""

import threading
from collections.abc import Callable, Collection
from typing import Any

from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool

from arbiterd._checks import listed
from arbiterd._errors import UsageError
from arbiterd._machine.account import Cost
from arbiterd._machine.options import StepOptions, VotingKeywords
from arbiterd._target import FindTargets
from arbiterd.langgraph._pregel import coerce_to_runnable

VOTE_ON_CALLS = (
    "To act, vote on each turn's calls and let your own ToolNode run them: "
    "arb.voted(call_model, key=tool_calls), or arb.middleware() in create_agent."
)


class NodeOptions:
    def __init__(
        self,
        tools: Collection[Any],
        targets: FindTargets | None,
        on_cost: Callable[[Cost], None] | None,
        keywords: VotingKeywords,
    ) -> None:
        if "effects" in keywords:
            raise UsageError(f"a voted node has no option 'effects'. {VOTE_ON_CALLS}")
        if unknown := keywords.keys() - VotingKeywords.__optional_keys__:
            raise UsageError(f"a voted node has no option {min(unknown)!r}")
        if keywords.get("memoize"):
            raise UsageError("a voted node cannot memoize: each branch calls its tools. Cache in the tool.")
        if targets is not None and not callable(targets):
            raise UsageError("targets must be a function of a tool call and the state")
        self.tools, self.targets, self.on_cost = _by_name(tools), targets, on_cost
        self.steps = StepOptions(**keywords)
        self.check = runnable(self.steps.cross_check) if self.steps.cross_check else None
        self.met_a_cache = threading.Event()
        """Set once a branch of this node has been answered from a cache."""

    def listed(self, called: dict[str, Any]) -> BaseTool | None:
        """Callbacks do not hand over the tool itself, and another tool may have its name."""
        tool = self.tools.get(called["name"])
        return tool if tool and tool.description == called["description"] else None


def runnable(node: Any) -> Runnable[Any, Any]:
    if not (callable(node) or isinstance(node, Runnable)):
        raise UsageError(f"a node must be a function or a Runnable, not {type(node).__name__}")
    return coerce_to_runnable(node, name=None, trace=False)


def _by_name(tools: Collection[Any]) -> dict[str, BaseTool]:
    if isinstance(tools, BaseTool) or callable(tools):
        raise UsageError("tools must be a list of tools")
    for tool in listed("tools", tools):
        if not isinstance(tool, BaseTool):
            raise UsageError(
                f"tools has {getattr(tool, '__name__', tool)!r}, whose calls cannot be seen: "
                "decorate it with langchain_core.tools.tool, and call it with .invoke() or a ToolNode"
            )
    return {tool.name: tool for tool in tools}
