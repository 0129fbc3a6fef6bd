"""One run of a voted node, cut off from the graph until it wins."""

import weakref
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn
from uuid import UUID, uuid4

from langgraph.config import get_store, get_stream_writer
from langgraph.store.base import PutOp

from arbiterd._errors import UsageError
from arbiterd._replies.reply import Reply
from arbiterd._replies.tool_calls import ToolCall
from arbiterd._replies.values import result_digest
from arbiterd._steps.trace import Trace, field_digests
from arbiterd.langgraph._context import Fork
from arbiterd.langgraph._options import NodeOptions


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


class Branch:
    def __init__(self, trace: Trace, options: NodeOptions, namespace: str) -> None:
        self.trace, self.options, self.namespace = trace, options, namespace
        self.outcome, self.running = Outcome(), True
        self.observed: set[str] = set()
        """Ids of the tool calls that are in its history."""
        self.pending: list[ToolCall] = []
        """The tool calls that its update asks the rest of the graph to make."""
        self.calls: dict[UUID, str] = {}
        """The calls of listed tools that have begun, by LangChain's id of the run."""
        self.tag = f"arbiterd:branch:{uuid4().hex}"
        """Its config carries this to a thread that has none of its context."""
        self._results: list[tuple[str, str, dict[str, str]]] = []
        by_tag[self.tag] = self

    def note_response(self, response: object, *, counted: bool) -> list[Reply]:
        replies = self.trace.sample(response, counted=counted)
        # Some models use a call's id again in a later turn.
        self.observed -= {call.id for reply in replies for call in reply.calls}
        return replies

    def note_result(self, run_id: UUID, result: object) -> None:
        if key := self.calls.pop(run_id, None):
            mask = self.options.steps.mask
            self._results.append((key, result_digest(result, mask), field_digests(result, mask)))

    def report_reads(self) -> None:
        """A ToolNode makes its calls side by side, so the order in which they end means nothing."""
        for result in sorted(self._results, key=lambda result: result[0]):
            self.trace.note(*result)

    def refuse(self, message: str) -> NoReturn:
        self.trace.refuse(UsageError(message))


current: ContextVar[Branch | None] = ContextVar("arbiterd_branch", default=None)
by_tag: weakref.WeakValueDictionary[str, Branch] = weakref.WeakValueDictionary()
