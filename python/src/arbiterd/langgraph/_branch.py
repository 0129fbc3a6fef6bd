"""One run of a voted node, cut off from the graph until it wins."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeVar

from langgraph.config import get_store, get_stream_writer
from langgraph.store.base import PutOp

from arbiterd._errors import UsageError
from arbiterd._replies.langchain import tell_overhearer
from arbiterd._replies.reply import Reply
from arbiterd._replies.tool_calls import ToolCall
from arbiterd._steps.trace import Trace
from arbiterd._target import Target
from arbiterd.langgraph._context import Fork

T = TypeVar("T")


@dataclass
class Outcome:
    """What a branch would do to the graph."""

    update: Any = None
    writes: list[PutOp] = field(default_factory=list)
    chunks: list[Any] = field(default_factory=list)
    context: Fork | None = None

    def apply(self) -> Any:
        """Changes the store, the custom stream and the context, and returns the update."""
        if self.writes:
            get_store().batch(self.writes)
        for chunk in self.chunks:
            get_stream_writer()(chunk)
        if self.context:
            self.context.write_back()
        return self.update


@dataclass
class Branch:
    trace: Trace
    outcome: Outcome = field(default_factory=Outcome)
    observed: set[str] = field(default_factory=set)
    """Ids of the tool calls that are in its history."""
    pending: list[ToolCall] = field(default_factory=list)
    """The tool calls that its update asks the rest of the graph to make."""

    def note_response(self, response: object, *, counted: bool) -> list[Reply]:
        replies = self.trace.sample(response, counted=counted)
        # Some models use a call's id again in a later turn.
        self.observed -= {call.id for reply in replies for call in reply.calls}
        return replies

    def refuse(self, message: str) -> NoReturn:
        self.trace.refuse(UsageError(message))


current: ContextVar[Branch | None] = ContextVar("arbiterd_branch", default=None)


def sampling() -> bool:
    """Whether a model call made here must be a fresh sample. Shadow mode's first branch keeps its cache."""
    branch = current.get()
    return branch is not None and not branch.trace.live


def sample(response: T) -> T:
    """Notes a response, or its id, from a model that is not called through LangChain, and returns it.

    In a given node it shows that a model ran there. In any other node it only returns it.
    """
    if branch := current.get():
        branch.note_response(response, counted=False)
    else:
        tell_overhearer(response)
    return response


def target(acted_on: Target) -> None:
    """Reports whom or what this branch would act on. Outside a voted node it does nothing."""
    if branch := current.get():
        with branch.trace.open():
            branch.trace.targets.append(acted_on)
