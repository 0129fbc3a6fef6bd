"""The tools and models that a program calls through LangChain, as its callbacks tell them."""

import contextlib
import re
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, TypeVar
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.outputs import LLMResult
from langchain_core.tools import BaseTool
from langchain_core.tracers.context import register_configure_hook
from pydantic import PydanticInvalidForJsonSchema

from arbiterd._canonical import call_key
from arbiterd._errors import Cancelled, Ungateable, UsageError
from arbiterd._replies.content import joined
from arbiterd._replies.langchain import is_overheard, tell_overhearer
from arbiterd._replies.reply import read_replies
from arbiterd._target import Target
from arbiterd.langgraph import _caches, _pregel
from arbiterd.langgraph._branch import current
from arbiterd.langgraph._options import VOTE_ON_CALLS, NodeOptions
from arbiterd.langgraph._runs import Follower, Place, here

T = TypeVar("T")

_TASK_ID = re.compile(r":[^|]*")

_in_flight: list[tuple[NodeOptions, object]] = []


@contextlib.contextmanager
def in_flight(options: NodeOptions, pool: object) -> Iterator[None]:
    """Meanwhile, a bare call in any shared pool but this one, which invoked the graph, may be a branch's."""
    _in_flight.append((options, pool))
    try:
        yield
    finally:
        _in_flight.remove((options, pool))


def sample(response: T) -> T:
    """Notes a response, or its id, from a model that is not called through LangChain, and returns it.

    In a node that is not voted, it shows that a model ran there.
    """
    place = here()
    if place.branch:
        place.branch.note_response(response, counted=False)
    else:
        tell_overhearer(response)
        _note_unvoted(place, response)
    return response


def target(acted_on: Target) -> None:
    """Reports whom or what this branch would act on. Outside a voted node it does nothing."""
    if branch := here().branch:
        with branch.trace.open():
            branch.trace.targets.append(acted_on)


class _Listener(BaseCallbackHandler):
    run_inline = raise_error = True

    def on_chain_start(self, serialized: Any, inputs: Any, *, metadata: Any = None, **about: Any) -> None:
        if (branch := here(**about).branch) is None or branch.trace.live:
            return
        # LangGraph leaves the ids of tasks out of the namespace of a subgraph that has a memory.
        remembering = _TASK_ID.sub("", branch.namespace) + "|"
        if (metadata or {}).get("langgraph_checkpoint_ns", "").startswith(remembering):
            branch.trace.refuse(
                Ungateable(
                    "the node has a subgraph with checkpointer=True, whose memory a branch cannot see. Gate "
                    "the subgraph's own model node with key=tool_calls, or compile it with no checkpointer."
                )
            )

    def on_llm_start(self, serialized: Any, prompts: Any, **about: Any) -> None:
        if branch := here(**about).branch:
            with _only_branches_cancelled(), branch.trace.open():
                branch.trace.charge(1, 0)

    def on_chat_model_start(self, serialized: Any, messages: Any, *, run_id: UUID, **about: Any) -> None:
        self.on_llm_start(serialized, messages, **about)
        if (branch := here(**about).branch) and branch.options.met_a_cache.is_set() and not branch.trace.live:
            _caches.mark(run_id, messages[0])

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **about: Any) -> None:
        _caches.unmark(run_id)
        place = here(**about)
        if not place.branch:
            return _note_unvoted(place, response)
        with _only_branches_cancelled():
            if any(reply.cached for reply in place.branch.note_response(response, counted=True)):
                place.branch.options.met_a_cache.set()
        return None

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        _caches.unmark(run_id)

    def on_tool_start(
        self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, inputs: Any = None, **about: Any
    ) -> None:
        place, name, given = here(**about), serialized["name"], input_str if inputs is None else inputs
        if branch := place.branch:
            with branch.trace.unobtrusive():
                if (tool := branch.options.listed(serialized)) is None:
                    branch.refuse(
                        f"a voted node called the tool {name!r}: list it in tools if it only reads. "
                        + VOTE_ON_CALLS
                    )
                with _only_branches_cancelled(), branch.trace.open():
                    branch.calls[run_id] = call_key(name, _arguments(tool, given))
        elif place.pool and not place.task and about.get("parent_run_id") is None:
            suspects = [options for options, pool in _in_flight.copy() if pool is not place.pool]
            if not all(each.listed(serialized) for each in suspects):
                raise UsageError(
                    f"the tool {name!r} was called in a shared thread pool during a vote, and a branch may "
                    "have called it. Pass the tool a config, or use LangChain's ContextThreadPoolExecutor."
                )

    def on_tool_end(self, output: Any, *, run_id: UUID, **about: Any) -> None:
        if branch := here(**about).branch:
            with branch.trace.unobtrusive():
                if isinstance(output, ToolMessage):
                    branch.observed.add(output.tool_call_id)
                    output = joined(output.content)
                branch.note_result(run_id, output)

    def on_tool_error(self, error: BaseException, **about: Any) -> None:
        self.on_tool_end(f"raised {type(error).__qualname__}: {error}", **about)


# A default reaches every thread. The listener comes first, so that a run which it stops is not followed.
for _handler in _Listener(), Follower():
    register_configure_hook(ContextVar("arbiterd_handler", default=_handler), inheritable=True)


def _only_branches_cancelled() -> contextlib.AbstractContextManager[None]:
    """A thread that a branch has started may go on to work for others, and `Cancelled` would end it."""
    return contextlib.nullcontext() if current.get() else contextlib.suppress(Cancelled)


def _note_unvoted(place: Place, response: object) -> None:
    if place.task is None:
        return
    if is_overheard():  # `ask` and `run` hold votes of their own.
        place.task.accounted_for = True
    elif _pregel.has_written():
        place.task.route()
    else:
        texts = [""]
        with contextlib.suppress(Exception):  # A reply that cannot be read is a sample all the same.
            texts += [each.text for each in read_replies(response)]
        place.task.heard += texts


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
