"""What a branch does through LangChain, as its callbacks tell it."""

import re
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.outputs import LLMResult
from langchain_core.tools import BaseTool
from langchain_core.tracers.context import register_configure_hook
from pydantic import PydanticInvalidForJsonSchema

from arbiterd._canonical import call_key
from arbiterd._errors import Ungateable
from arbiterd._replies.content import joined
from arbiterd._replies.values import result_digest
from arbiterd._steps.trace import field_digests
from arbiterd.langgraph import _caches
from arbiterd.langgraph._branch import Branch
from arbiterd.langgraph._options import VOTE_ON_CALLS, NodeOptions

_TASK_ID = re.compile(r":[^|]*")


class Listener(BaseCallbackHandler):
    run_inline = raise_error = True

    def __init__(self, branch: Branch, options: NodeOptions, namespace: str) -> None:
        self._branch, self._trace, self._options = branch, branch.trace, options
        # LangGraph leaves the ids of tasks out of the namespace of a subgraph that has a memory.
        self._remembering = _TASK_ID.sub("", namespace) + "|"
        self._marked: dict[UUID, list[BaseMessage]] = {}
        self._calls: dict[UUID, str] = {}
        self._results: list[tuple[str, str, dict[str, str]]] = []

    def on_chain_start(self, serialized: Any, inputs: Any, *, metadata: Any = None, **_: Any) -> None:
        namespace = (metadata or {}).get("langgraph_checkpoint_ns", "")
        if namespace.startswith(self._remembering) and not self._trace.live:
            self._trace.refuse(
                Ungateable(
                    "the node has a subgraph with checkpointer=True, whose memory a branch cannot see. Gate "
                    "the subgraph's own model node with key=tool_calls, or compile it with no checkpointer."
                )
            )

    def on_llm_start(self, serialized: Any, prompts: Any, **_: Any) -> None:
        with self._trace.open():
            self._trace.charge(1, 0)

    def on_chat_model_start(self, serialized: Any, messages: Any, *, run_id: UUID, **_: Any) -> None:
        self.on_llm_start(serialized, messages)
        if self._options.met_a_cache.is_set() and not self._trace.live:
            _caches.mark(self._marked.setdefault(run_id, messages[0]))

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        _caches.unmark(self._marked.pop(run_id, []))
        if any(reply.cached for reply in self._branch.note_response(response, counted=True)):
            self._options.met_a_cache.set()

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        _caches.unmark(self._marked.pop(run_id, []))

    def on_tool_start(
        self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, inputs: Any = None, **_: Any
    ) -> None:
        with self._trace.open(), self._trace.unobtrusive():
            tool = self._options.tools.get(serialized["name"])
            # Callbacks do not hand over the tool itself, and another tool may have its name.
            if tool is None or tool.description != serialized["description"]:
                self._branch.refuse(
                    f"a voted node called the tool {serialized['name']!r}: list it in tools if it only "
                    f"reads. {VOTE_ON_CALLS}"
                )
            self._calls[run_id] = call_key(
                tool.name, _arguments(tool, input_str if inputs is None else inputs)
            )

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        with self._trace.unobtrusive():
            if isinstance(output, ToolMessage):
                self._branch.observed.add(output.tool_call_id)
                output = joined(output.content)
            if key := self._calls.pop(run_id, None):
                mask = self._options.steps.mask
                self._results.append((key, result_digest(output, mask), field_digests(output, mask)))

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self.on_tool_end(f"raised {type(error).__qualname__}: {error}", run_id=run_id)

    def report_reads(self) -> None:
        """A ToolNode makes its calls side by side, so the order in which they end means nothing."""
        for result in sorted(self._results, key=lambda result: result[0]):
            self._trace.note(*result)


listener: ContextVar[Listener | None] = ContextVar("arbiterd_listener", default=None)
register_configure_hook(listener, inheritable=True)


def _arguments(tool: BaseTool, given: str | dict[str, Any]) -> dict[str, Any]:
    """The caller's arguments by name, with the fixed defaults."""
    try:
        schema = tool.args
    except PydanticInvalidForJsonSchema:
        # langchain-core 1.2 puts injected arguments, such as the store, into `args`.
        visible: Any = tool.tool_call_schema
        schema = visible.model_json_schema()["properties"]
    defaults = {name: about["default"] for name, about in schema.items() if "default" in about}
    return defaults | (given if isinstance(given, dict) else {next(iter(schema), ""): given})
