"""LangChain tool calls inside a branch: reads are recorded, and effects are held back."""

import contextlib
import functools
from collections.abc import Collection, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.types import Command

from arbiterd._canonical import call_key, private_copy
from arbiterd._errors import UsageError
from arbiterd._memo import Answer
from arbiterd._options import StepOptions
from arbiterd._responses import whole_content
from arbiterd._trace import Effect
from arbiterd._values import listed, result_digest
from arbiterd.langgraph._branch import Branch, current


class Toolbox:
    """The tools that one voted node may call."""

    def __init__(self, reads: Collection[Any], effects: Collection[Any], options: StepOptions) -> None:
        self.reads, self.effects = _by_name("tools", reads), _by_name("effects", effects)
        self.options = options
        if both := self.reads.keys() & self.effects.keys():
            raise UsageError(f"{min(both)!r} is in both tools and effects")

    def queue(self, branch: Branch, tool: BaseTool, tool_input: Any, call_id: str | None) -> Any:
        """Adds an effect to the branch's vote, and returns what stands for its result until it has run."""
        key = call_key(tool.name, _arguments(tool, tool_input, call_id), self.options.unvoted)
        tool_input = private_copy(tool_input)
        call = {"type": "tool_call", "name": tool.name, "args": tool_input, "id": call_id}
        with branch.trace.open():
            text = placeholder(len(branch.effects), tool.name)
            run = functools.partial(_invoke, tool, call if call_id else tool_input)
            branch.effects.append(Effect(key, tool.name, run))
            branch.observed.update([call_id] if call_id else [])
        note_private_use()
        return ToolMessage(text, tool_call_id=call_id, name=tool.name) if call_id else text


toolbox: ContextVar[Toolbox] = ContextVar("arbiterd_toolbox")


def placeholder(index: int, name: str) -> str:
    return f"{name} is accepted as action {index + 1}, and will be carried out after this step."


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
        call = _Call.inside_branch(tool, tool_input, kwargs.get("tool_call_id"))
        if call is None:
            return run(tool, tool_input, *args, **kwargs)
        if call.is_effect:
            return call.queue()

        def ask() -> Answer:
            with call.in_progress():
                return call.answer(run(tool, tool_input, *args, **kwargs))

        return call.addressed(call.trace.observe(*call.question(), ask, batch=call.turn))

    @functools.wraps(arun)
    async def aintercepted(tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        call = _Call.inside_branch(tool, tool_input, kwargs.get("tool_call_id"))
        if call is None:
            return await arun(tool, tool_input, *args, **kwargs)
        if call.is_effect:
            return call.queue()

        async def ask() -> Answer:
            with call.in_progress():
                return call.answer(await arun(tool, tool_input, *args, **kwargs))

        return call.addressed(await call.trace.aobserve(*call.question(), ask, batch=call.turn))

    BaseTool.run, BaseTool.arun = intercepted, aintercepted  # type: ignore[method-assign, assignment]


@dataclass
class _Call:
    branch: Branch
    tool: BaseTool
    tool_input: Any
    call_id: str | None
    shareable: bool = True

    def __post_init__(self) -> None:
        self.box = toolbox.get()
        self.trace = self.branch.trace
        self.is_effect = self.tool.name in self.box.effects
        self.turn = self.branch.turns.get(self.call_id or "")

    @classmethod
    def inside_branch(cls, tool: BaseTool, tool_input: Any, call_id: str | None) -> "_Call | None":
        branch = current.get()
        if branch is None:
            return None
        call = cls(branch, tool, tool_input, call_id)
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

    def queue(self) -> Any:
        return self.box.queue(self.branch, self.tool, self.tool_input, self.call_id)

    def question(self) -> tuple[str, Any]:
        try:
            arguments = _arguments(self.tool, self.tool_input, self.call_id)
        except ValueError:  # The tool reports invalid input in its own way, once it is called.
            arguments = _without_injected(self.tool, self.tool_input)
        self.trace.keep_alive(self.tool, arguments)
        injected = _without_injected(self.tool, self.tool_input) != self.tool_input
        memoize = self.box.options.memoize and not injected
        return call_key(self.tool.name, arguments), (id(self.tool), bool(self.call_id)) if memoize else None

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
        if isinstance(result, ToolMessage) and self.call_id:
            result.tool_call_id = self.call_id
            self.branch.observed.add(self.call_id)
        return result


_reading: ContextVar[_Call | None] = ContextVar("arbiterd_tool_call", default=None)


def _arguments(tool: BaseTool, tool_input: Any, call_id: str | None) -> Any:
    """The model's arguments as the tool will get them: validated, and with defaults."""
    copied = dict(tool_input) if isinstance(tool_input, dict) else tool_input
    arguments = _without_injected(tool, tool._parse_input(copied, call_id))
    return arguments if isinstance(arguments, dict) else {next(iter(tool.args), ""): arguments}


def _without_injected(tool: BaseTool, tool_input: Any) -> Any:
    return tool._filter_injected_args(tool_input) if isinstance(tool_input, dict) else tool_input


def _invoke(tool: BaseTool, tool_input: Any, *, asynchronous: bool) -> Any:
    only_async = getattr(tool, "func", True) is None
    return tool.ainvoke(tool_input) if asynchronous or only_async else tool.invoke(tool_input)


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
