"""LangChain tool calls inside a branch: reads are recorded, and effects are held back."""

import contextlib
import functools
from collections.abc import Collection, Iterator
from contextvars import ContextVar
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.types import Command

from arbiterd._errors import UsageError
from arbiterd._memo import Answer
from arbiterd._options import StepOptions
from arbiterd._responses import whole_content
from arbiterd._trace import Effect
from arbiterd._values import listed, result_digest
from arbiterd.langgraph._branch import Branch, current
from arbiterd.langgraph._request import ToolRequest, own_settings


class Toolbox:
    """The tools that one voted node may call."""

    def __init__(self, reads: Collection[Any], effects: Collection[Any], options: StepOptions) -> None:
        self.reads, self.effects = _by_name("tools", reads), _by_name("effects", effects)
        self.options = options
        if both := self.reads.keys() & self.effects.keys():
            raise UsageError(f"{min(both)!r} is in both tools and effects")

    def effect(self, request: ToolRequest) -> Effect:
        request.validate()
        return Effect(request.tool.name, lambda: request.key(self.options.unvoted), request.run)

    def hold_unanswered(
        self, branch: Branch, replies: list[AIMessage], answered: Collection[str]
    ) -> dict[int, list[BaseMessage]]:
        """Holds the effects that replies ask for and the node did not call.

        Returns, by the id() of each such reply, the reply and its answers.
        """
        called = {effect.key for effect in branch.effects.values()}
        completed: dict[int, list[BaseMessage]] = {}
        for reply in {id(each): each for each in replies}.values():
            for call in reply.tool_calls:
                tool = self.effects.get(call["name"])
                if tool is None or call["id"] in answered:
                    continue
                request = ToolRequest(tool, call["args"], call["id"], {})
                if missing := request.not_injected():
                    branch.refuse(
                        f"{tool.name} needs {missing} injected: call it by a ToolNode inside the node"
                    )
                if (effect := self.effect(request)).key not in called:
                    answer = request.answered(branch.hold(effect, call["id"]))
                    completed.setdefault(id(reply), [reply]).append(answer)
        return completed


toolbox: ContextVar[Toolbox] = ContextVar("arbiterd_toolbox")


def note_private_use() -> None:
    """The tool call in progress depends on its branch, so no other may have its result."""
    if reading := _reading.get():
        reading.shareable = False


@functools.cache
def intercept_tools() -> None:
    """Wraps the two methods that every LangChain tool call passes. Outside a branch they are as before."""
    run, arun = BaseTool.run, BaseTool.arun

    @functools.wraps(run)
    def intercepted(tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        call = _Call.inside_branch(tool, tool_input, kwargs)
        if call is None:
            return run(tool, tool_input, *args, **kwargs)
        if call.is_effect:
            return call.hold()

        def ask() -> Answer:
            with call.in_progress():
                return call.answer(run(tool, tool_input, *args, **kwargs))

        return call.addressed(call.trace.observe(*call.question(), ask, batch=call.turn))

    @functools.wraps(arun)
    async def aintercepted(tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        call = _Call.inside_branch(tool, tool_input, kwargs)
        if call is None:
            return await arun(tool, tool_input, *args, **kwargs)
        if call.is_effect:
            return call.hold()

        async def ask() -> Answer:
            with call.in_progress():
                return call.answer(await arun(tool, tool_input, *args, **kwargs))

        return call.addressed(await call.trace.aobserve(*call.question(), ask, batch=call.turn))

    BaseTool.run, BaseTool.arun = intercepted, aintercepted  # type: ignore[method-assign, assignment]


class _Call:
    def __init__(self, branch: Branch, request: ToolRequest) -> None:
        self.branch, self.request, self.trace, self.box = branch, request, branch.trace, toolbox.get()
        self.is_effect = request.tool.name in self.box.effects
        self.turn = branch.turns.get(request.call_id or "", (None,))[0]
        self.shareable = True

    @classmethod
    def inside_branch(cls, tool: BaseTool, tool_input: Any, keywords: dict[str, Any]) -> "_Call | None":
        branch = current.get()
        if branch is None:
            return None
        settings = own_settings(keywords.get("config"), branch.configurable)
        call = cls(branch, ToolRequest(tool, tool_input, keywords.get("tool_call_id"), settings))
        if call.is_effect:
            return call
        if _reading.get():
            return None  # It is part of a tool that is being recorded.
        if tool.name not in call.box.reads:
            branch.refuse(
                f"a voted node called the tool {tool.name!r}: list it in tools if it only reads, "
                "or in effects to have it run once, after COMMIT"
            )
        return call

    def hold(self) -> Any:
        note_private_use()
        return self.request.answered(self.branch.hold(self.box.effect(self.request), self.request.call_id))

    def question(self) -> tuple[str, Any]:
        request = self.request
        with contextlib.suppress(
            ValueError
        ):  # The tool reports invalid input in its own way, once it is called.
            request.validate()
        self.trace.keep_alive(request)
        memoize = self.box.options.memoize and not request.has_injected()
        return request.key(), (id(request.tool), bool(request.call_id)) if memoize else None

    @contextlib.contextmanager
    def in_progress(self) -> Iterator[None]:
        token = _reading.set(self)
        try:
            yield
        finally:
            _reading.reset(token)

    def answer(self, result: Any) -> Answer:
        said, failed = result, False
        if isinstance(result, ToolMessage):
            said, failed = whole_content(result), result.status == "error"
        shareable = self.shareable and not failed and not isinstance(result, Command)
        return Answer(result, result_digest(said, self.box.options.mask), shareable)

    def addressed(self, result: Any) -> Any:
        """A shared result answers this branch's call, whichever branch fetched it."""
        if isinstance(result, ToolMessage) and self.request.call_id:
            result.tool_call_id = self.request.call_id
            self.branch.observed.add(self.request.call_id)
        return result


_reading: ContextVar[_Call | None] = ContextVar("arbiterd_tool_call", default=None)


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
