"""One run of a voted node, cut off from the graph until it wins."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeVar

from langchain_core.callbacks import BaseCallbackManager, Callbacks
from langchain_core.runnables import RunnableConfig
from langchain_core.tracers._streaming import _StreamingCallbackHandler
from langgraph._internal import _constants as keys
from langgraph._internal._scratchpad import PregelScratchpad
from langgraph.pregel._algo import LazyAtomicCounter

from arbiterd._canonical import digest
from arbiterd._errors import UsageError
from arbiterd._recorder import Recorder
from arbiterd._trace import Effect, Trace
from arbiterd.langgraph._store import Overlay

T = TypeVar("T")


@dataclass
class Branch:
    recorder: Recorder
    store: Overlay | None
    update: Any = None
    configurable: dict[str, Any] = field(default_factory=dict)
    held: dict[object, list[tuple[int, Effect, str]]] = field(default_factory=dict)
    """The effects of each model response: their place in it, and their placeholders."""
    chunks: list[Any] = field(default_factory=list)
    """What it gave to the stream writer."""
    turns: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For each tool-call id, the model response that asked for it and its place there."""
    observed: set[str] = field(default_factory=set)
    """Ids of the tool calls that are in its history or among its effects."""
    misuse: UsageError | None = None

    @property
    def trace(self) -> Trace:
        return self.recorder._trace

    @property
    def effects(self) -> dict[str, Effect]:
        """By placeholder, in the order asked for, whichever thread of a ToolNode came first."""
        turns = (sorted(turn, key=lambda held: held[0]) for turn in self.held.values())
        return {placeholder: effect for turn in turns for _, effect, placeholder in turn}

    def hold(self, effect: Effect, call_id: str | None) -> str:
        """Adds an effect to the vote, and returns what stands for its result until it has run."""
        turn, place = self.turns.get(call_id or "", (object(), 0))
        with self.trace.open():
            repeats = sum(each.key == effect.key for each in self.effects.values())
            number = digest(f"{repeats}{effect.key}")[:8]
            placeholder = (
                f"{effect.name} is accepted as action {number}, and will be carried out after this step."
            )
            self.held.setdefault(turn, []).append((place, effect, placeholder))
            self.observed.update([call_id] if call_id else [])
        return placeholder

    def refuse(self, message: str) -> NoReturn:
        # Kept as well, since a ToolNode may turn the exception into a message for the model.
        self.misuse = UsageError(message)
        raise self.misuse

    def config(self, outer: RunnableConfig) -> RunnableConfig:
        """The node's config, less every way to write to the graph, its checkpoints or its stream."""
        dropped = (keys.CONFIG_KEY_STREAM, keys.CONFIG_KEY_DURABILITY)
        self.configurable = shared = {
            k: each for k, each in outer["configurable"].items() if k not in dropped
        }
        pad: PregelScratchpad = shared[keys.CONFIG_KEY_SCRATCHPAD]
        private = {
            keys.CONFIG_KEY_RUNTIME: shared[keys.CONFIG_KEY_RUNTIME].override(
                store=self.store, stream_writer=lambda chunk: self.chunks.append(chunk)
            ),
            keys.CONFIG_KEY_SCRATCHPAD: PregelScratchpad(
                step=pad.step,
                stop=pad.stop,
                call_counter=LazyAtomicCounter(),
                interrupt_counter=LazyAtomicCounter(),
                subgraph_counter=LazyAtomicCounter(),
                get_null_resume=lambda _: None,
                resume=[],
            ),
            keys.CONFIG_KEY_CHECKPOINTER: None,
            keys.CONFIG_KEY_CACHE: None,
            keys.CONFIG_KEY_RESUMING: False,
            keys.CONFIG_KEY_SEND: self._refusal("write to the state but by returning an update"),
            keys.CONFIG_KEY_CALL: self._refusal("call a @task, whose result all branches would share"),
        }
        return {**outer, "callbacks": _unstreamed(outer.get("callbacks")), "configurable": shared | private}

    def _refusal(self, what: str) -> Callable[..., NoReturn]:
        return lambda *_, **__: self.refuse(f"a voted node cannot {what}")


def _unstreamed(callbacks: Callbacks) -> Callbacks:
    """Keeps a loser's tokens from the user. It also keeps models from streaming, which can lose their ids."""
    if isinstance(callbacks, BaseCallbackManager):
        callbacks = callbacks.copy()
        for handler in [each for each in callbacks.handlers if isinstance(each, _StreamingCallbackHandler)]:
            callbacks.remove_handler(handler)
    return callbacks


current: ContextVar[Branch | None] = ContextVar("arbiterd_branch", default=None)


def sample(response: T) -> T:
    """Notes a response, or its id, from a model that is not called through LangChain, and returns it.

    Outside a voted node it only returns it.
    """
    branch = current.get()
    return branch.recorder.sample(response) if branch else response
