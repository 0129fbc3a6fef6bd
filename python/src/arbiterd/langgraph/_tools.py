"""LangChain tool calls inside a branch: reads are recorded, and effects are held back."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.config import get_stream_writer
from langgraph.types import Command
from pydantic import ValidationError

from arbiterd._canonical import private_copy
from arbiterd._replies.content import whole_content
from arbiterd._replies.values import result_digest
from arbiterd._steps.memo import Answer, Question
from arbiterd.langgraph._branch import Branch, current
from arbiterd.langgraph._plan import Planned
from arbiterd.langgraph._request import ToolRequest, own_settings
from arbiterd.langgraph._toolbox import Toolbox


class Scope(NamedTuple):
    box: Toolbox
    real_results: dict[str, Any]
    """In shadow mode, what the program's own effects returned, by placeholder."""
    streamed: dict[str, list[Any]]
    """The custom chunks of each read, for the branches that share its result."""


scope: ContextVar[Scope] = ContextVar("arbiterd_scope")


def note_private_use() -> None:
    """The tool call in progress depends on its branch, so no other may have its result."""
    if reading := _reading.get():
        reading.shareable = False


def note_chunk(chunk: Any) -> None:
    if (reading := _reading.get()) and reading.chunks is not None:
        reading.chunks.append(chunk)


@functools.cache
def intercept_tools() -> None:
    """Wraps the two methods that every LangChain tool call passes. Outside a branch they are as before.

    LangChain's hooks can watch a call, or replace one that a ToolNode makes, but not one made by `invoke`.
    """
    run, arun = BaseTool.run, BaseTool.arun

    @functools.wraps(run)
    def intercepted(tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        call = _Call.inside_branch(tool, tool_input, kwargs)
        if call is None:
            return run(tool, tool_input, *args, **kwargs)
        if call.trace.live:
            with call.watched() as seen:
                return seen(run(tool, tool_input, *args, **kwargs))
        if call.is_effect:
            return call.hold()

        def ask() -> Answer:
            with call.in_progress():
                return call.answer(run(tool, tool_input, *args, **kwargs))

        return call.received(call.trace.observe(call.question(), ask))

    @functools.wraps(arun)
    async def aintercepted(tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        call = _Call.inside_branch(tool, tool_input, kwargs)
        if call is None:
            return await arun(tool, tool_input, *args, **kwargs)
        if call.trace.live:
            with call.watched() as seen:
                return seen(await arun(tool, tool_input, *args, **kwargs))
        if call.is_effect:
            return call.hold()

        async def ask() -> Answer:
            with call.in_progress():
                return call.answer(await arun(tool, tool_input, *args, **kwargs))

        return call.received(await call.trace.aobserve(call.question(), ask))

    BaseTool.run, BaseTool.arun = intercepted, aintercepted  # type: ignore[method-assign, assignment]


class _Call:
    def __init__(self, branch: Branch, request: ToolRequest) -> None:
        self.branch, self.request, self.trace = branch, request, branch.trace
        self.box, self._real_results, self._streamed = scope.get()
        self.is_effect = request.tool.name in self.box.effects
        self.shareable = True
        self.chunks: list[Any] | None = None
        """What the tool has streamed, if this branch ran it."""

    @classmethod
    def inside_branch(cls, tool: BaseTool, tool_input: Any, keywords: dict[str, Any]) -> "_Call | None":
        branch = current.get()
        if branch is None:
            return None
        settings = own_settings(keywords.get("config"), branch.configurable)
        call = cls(branch, ToolRequest(tool, tool_input, keywords.get("tool_call_id"), settings))
        # A read inside a read is part of the one that is being recorded.
        return None if _reading.get() and not call.is_effect else call

    def hold(self) -> Any:
        planned = self._propose()
        if planned.placeholder in self._real_results:
            return self.addressed(private_copy(self._real_results[planned.placeholder]))
        return self.branch.stand_in(planned)

    @contextlib.contextmanager
    def watched(self) -> Iterator[Callable[[Any], Any]]:
        """For shadow mode's first branch, whose calls all happen. Pass the result through what it yields."""
        if not self.is_effect:
            with self.trace.witness(self.question, self.answer) as seen, self.in_progress():
                self.branch.observed.update([self.request.call_id] if self.request.call_id else [])
                yield seen
            return
        planned = None
        self.request.has_run = True
        with self.trace.unobtrusive(), contextlib.suppress(ValidationError):
            planned = self._propose()

        def keep(result: Any) -> Any:
            with self.trace.unobtrusive():
                if planned:
                    self._real_results[planned.placeholder] = private_copy(result)
            return result

        # Under a gate an effect runs outside any branch, so what it calls in turn is not evidence.
        token = current.set(None)
        try:
            yield keep
        finally:
            current.reset(token)

    def question(self) -> Question:
        request, name = self.request, self.request.tool.name
        if name not in self.box.reads:
            self.branch.refuse(
                f"a voted node called the tool {name!r}: list it in tools if it only reads, "
                "or in effects to have it run once, after COMMIT"
            )
        self.branch.check_read(name, request.call_id)
        # The tool reports invalid input in its own way, once it is called.
        with contextlib.suppress(ValueError):
            request.validate()
        self.trace.keep_alive(request)
        memoize = self.box.options.memoize and not request.has_injected()
        source = (id(request.tool), bool(request.call_id)) if memoize else None
        place = self.branch.places.get(request.call_id or "")
        return Question(request.key(), source, batch=place and place.reply)

    def _propose(self) -> Planned:
        note_private_use()
        return self.box.hold(self.branch, self.request, self.box.effect(self.request))

    @contextlib.contextmanager
    def in_progress(self) -> Iterator[None]:
        token, self.chunks = _reading.set(self), []
        try:
            yield
        finally:
            _reading.reset(token)

    def answer(self, result: Any) -> Answer:
        said, failed = result, False
        if isinstance(result, ToolMessage):
            said, failed = whole_content(result), result.status == "error"
        shareable = self.shareable and not failed and not isinstance(result, Command)
        if self.chunks:
            self._streamed[self.request.key()] = self.chunks
        return Answer(result, result_digest(said, self.box.options.mask), shareable)

    def received(self, result: Any) -> Any:
        """The result of a read, which another branch may have made."""
        if self.chunks is None:
            for chunk in self._streamed.get(self.request.key(), ()):
                get_stream_writer()(chunk)
        return self.addressed(result)

    def addressed(self, result: Any) -> Any:
        """A shared result answers this branch's call, whichever branch fetched it."""
        if isinstance(result, ToolMessage) and self.request.call_id:
            result.tool_call_id = self.request.call_id
            self.branch.observed.add(self.request.call_id)
        return result


_reading: ContextVar[_Call | None] = ContextVar("arbiterd_tool_call", default=None)
