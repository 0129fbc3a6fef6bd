"""The tools that a voted node declares, and the calls of them that its update asks for."""

from collections.abc import Collection
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool

from arbiterd._checks import listed
from arbiterd._errors import Ungateable, UsageError
from arbiterd._steps.effects import Effect
from arbiterd._steps.options import StepOptions
from arbiterd._target import FindTargets, Target
from arbiterd.langgraph._ballot import tool_calls, unanswered
from arbiterd.langgraph._branch import Branch
from arbiterd.langgraph._plan import Planned
from arbiterd.langgraph._request import ToolRequest
from arbiterd.langgraph._updates import WrittenReply, rewritten
from arbiterd.langgraph._wiring import Caller, caller_of


class Toolbox:
    def __init__(
        self,
        reads: Collection[Any],
        effects: Collection[Any],
        options: StepOptions,
        targets: FindTargets | None,
    ) -> None:
        self.reads, self.effects = _by_name("tools", reads), _by_name("effects", effects)
        self.options, self._find_targets = options, targets
        if both := self.reads.keys() & self.effects.keys():
            raise UsageError(f"{min(both)!r} is in both tools and effects")

    def effect(self, request: ToolRequest) -> Effect:
        request.validate()
        return Effect(request.tool.name, lambda: request.key(self.options.unvoted), request.run)

    def hold(self, branch: Branch, request: ToolRequest, effect: Effect) -> Planned:
        if request.returns_command():
            branch.stop(f"{effect.name} returns a Command, which cannot be applied after the node has ended.")
        branch.check_effect(effect.name, request.arguments(), request.call_id)
        return branch.hold(effect, request)

    def take_unanswered(self, branch: Branch, messages: list[BaseMessage], config: RunnableConfig) -> None:
        """Deals with the calls that the branch's new replies ask for and that it did not make.

        They are left to the graph if it runs such calls. Otherwise the effects among them are held, and
        their answers are added to the update.
        """
        called = {each.effect.name for each in branch.held}
        completed: dict[int, list[BaseMessage]] = {}
        for reply in {id(each): each for each in messages if isinstance(each, AIMessage)}.values():
            for call in unanswered(reply, messages):
                if call.id in branch.observed:
                    continue
                tool = None if isinstance(reply, WrittenReply) else self.effects.get(call.name)
                if tool is None or self._graph_runs(branch, call.name, config):
                    branch.check_effect(call.name, call.arguments, call.id)
                    branch.pending.append(call)
                    continue
                if call.name in called:
                    # The node makes such calls itself, and may have changed the arguments or left one out.
                    continue
                request = ToolRequest(tool, call.arguments, call.id, {})
                if missing := request.not_injected():
                    branch.refuse(f"{tool.name} needs {missing} injected: call it by a ToolNode")
                answer = request.answered(self.hold(branch, request, self.effect(request)).placeholder)
                completed.setdefault(id(reply), [reply]).append(answer)
        if completed:
            branch.update = rewritten(branch.update, lambda part: completed.get(id(part)))

    def targets(self, branch: Branch, state: Any) -> list[Target]:
        """Those of the branch's effects, and of the calls that it asks the graph for."""
        if self._find_targets is None:
            return []
        calls = [(each.effect.name, each.planned.request.arguments()) for each in branch.held]
        calls += [(call.name, call.arguments) for call in branch.pending]
        found = [
            each
            for name, args in calls
            for each in self._find_targets({"name": name, "args": args}, state) or ()
        ]
        for each in found:
            if not isinstance(each, Target):
                branch.refuse(f"targets must return a list of arbiterd.Target, and gave {each!r}")
        return found

    def _graph_runs(self, branch: Branch, name: str, config: RunnableConfig) -> bool:
        """Whether a later node makes the calls that this one's reply asks for."""
        caller = Caller.GRAPH if self.options.key is tool_calls else caller_of(name, config)
        if caller is Caller.UNCLEAR:
            branch.trace.fail(
                Ungateable(
                    f"the node's reply asks for {name}, and it is unclear who is to call it: the graph reads "
                    f"tool calls or holds that tool, but has no ToolNode with {name}. If a later node calls "
                    "it, gate this one with key=tool_calls. Otherwise invoke it in this node."
                )
            )
        return caller is not Caller.NODE


def _by_name(option: str, tools: Collection[Any]) -> dict[str, BaseTool]:
    if isinstance(tools, BaseTool) or callable(tools):
        raise UsageError(f"{option} must be a list of tools")
    for tool in listed(option, tools):
        if not isinstance(tool, BaseTool):
            raise UsageError(
                f"{option} has {getattr(tool, '__name__', tool)!r}, whose calls cannot be intercepted: "
                "decorate it with langchain_core.tools.tool, and call it with .invoke() or a ToolNode"
            )
        if type(tool).run is not BaseTool.run or type(tool).arun is not BaseTool.arun:
            raise UsageError(
                f"{option} has {tool.name!r}, which overrides run or arun: override _run instead"
            )
    return {tool.name: tool for tool in tools}
