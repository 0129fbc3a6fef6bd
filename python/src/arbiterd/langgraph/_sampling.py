"""Running a node once, as a branch."""

from collections.abc import Callable
from typing import Any

from langchain_core.callbacks import BaseCallbackManager, Callbacks
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import get_runtime
from langgraph.store.base import Op

from arbiterd._canonical import private_copy
from arbiterd._host import Host
from arbiterd._replies.reply import Reply, check_replies, read_reply
from arbiterd._steps.recorder import Recorder
from arbiterd.langgraph import _pregel
from arbiterd.langgraph._branch import Branch, current
from arbiterd.langgraph._context import Fork
from arbiterd.langgraph._models import Listener, listener
from arbiterd.langgraph._plan import Changes
from arbiterd.langgraph._request import user_settings
from arbiterd.langgraph._store import Overlay, Watched
from arbiterd.langgraph._toolbox import Toolbox
from arbiterd.langgraph._tools import Scope, note_chunk, note_private_use, scope
from arbiterd.langgraph._updates import WrittenReply, messages_in


class Sampler:
    """Runs the branches of one turn of a node. Each has a context of its own, so what it sets stays there."""

    def __init__(self, box: Toolbox, state: Any, config: RunnableConfig, host: Host, *, shadow: bool) -> None:
        self._box, self._config, self._host, self._shadow = box, config, host, shadow
        self._state, self._runtime = state, get_runtime()
        self._shared: dict[str, Any] = {"context": self._runtime.context, "settings": user_settings(config)}
        self._scope = Scope(box, {}, {})

    def run(self, node: Runnable[Any, Any], recorder: Recorder, *_: Any) -> Branch:
        branch = Branch(recorder._trace, self._box.effects.keys())
        state, config = self._as_it_is(branch) if branch.trace.live else self._isolated(branch)
        branch.configurable = config["configurable"]
        var_child_runnable_config.set(config)
        current.set(branch)
        scope.set(self._scope)
        listener.set(Listener(branch))
        earlier: list[BaseMessage] = []
        with branch.trace.unobtrusive():
            earlier += messages_in(state)
        invoke: Callable[..., Any] = node.ainvoke if self._host.loop else node.invoke
        stop = self._host.abandoned if branch.trace.live else branch.trace.stop
        try:
            branch.update = self._host.resolve(invoke(state, config), stop)
        except GraphBubbleUp as error:
            if branch.trace.live:
                raise
            branch.refuse(f"a voted node cannot interrupt or steer its parent graph, but raised {error!r}")
        with branch.trace.unobtrusive():
            messages = _new_messages(branch.update, earlier)
            replies = _replies_in(messages)
            if not branch.trace.replies:
                # The model was called neither through LangChain nor through `sample`.
                branch.trace.meter.add(len(replies), sum(reply.tokens for reply in replies))
                branch.trace.add_replies(replies)
            # Not even shadow mode may have the gate make a call that was cut off.
            check_replies(branch.trace.replies)
            check_replies(replies)
            branch.finish()
            self._box.take_unanswered(branch, messages, self._config)
            branch.trace.targets += self._box.targets(branch, state)
        return branch

    def _fork(self) -> Fork:
        return Fork(self._shared, root=self._shared["context"])

    def _as_it_is(self, branch: Branch) -> tuple[Any, RunnableConfig]:
        """The program's own state and config. It may change them, so the other branches get copies."""
        state = self._state
        with branch.trace.unobtrusive():
            self._state, self._shared = private_copy(state), self._fork().value
        if self._runtime.store is None:
            return state, self._config
        store = Watched(self._runtime.store, branch.trace, _noting(branch))
        return state, _pregel.with_runtime(self._config, self._runtime.override(store=store))

    def _isolated(self, branch: Branch) -> tuple[Any, RunnableConfig]:
        chunks: list[Any] = []
        fork, real = self._fork(), self._runtime.store
        store = None if real is None else Overlay(real, branch.trace, _noting(branch))

        def write(chunk: Any) -> None:
            note_chunk(chunk)
            chunks.append(chunk)

        def take_changes() -> Changes:
            taken, chunks[:] = list(chunks), []
            return Changes(store.take_writes() if store else [], taken, fork.take_changes())

        branch.take_changes = take_changes
        runtime = self._runtime.override(store=store, stream_writer=write, context=fork.value["context"])
        config = _pregel.cut_off(self._config, lambda what: branch.refuse(f"a voted node cannot {what}"))
        config["configurable"] |= fork.value["settings"]
        config["callbacks"] = None if self._shadow else _unstreamed(config.get("callbacks"))
        return private_copy(self._state), _pregel.with_runtime(config, runtime)


def _new_messages(update: Any, earlier: list[BaseMessage]) -> list[BaseMessage]:
    known = {each.id or id(each) for each in earlier}
    messages = [each for each in messages_in(update) if (each.id or id(each)) not in known]
    # Written replies have no id to tell old from new, and their answers may be in a format that is not read.
    older = {id(each) for each in messages if isinstance(each, WrittenReply)}
    older.discard(next((id(each) for each in reversed(messages) if isinstance(each, AIMessage)), 0))
    return [each for each in messages if id(each) not in older]


def _replies_in(messages: list[BaseMessage]) -> list[Reply]:
    whole = (each for each in messages if isinstance(each, AIMessage) and not isinstance(each, WrittenReply))
    return [read_reply(each, through_graph=True) or Reply() for each in whole]


def _noting(branch: Branch) -> Callable[[Op], None]:
    def note(op: Op) -> None:
        note_private_use()
        branch.note_store_use(op)

    return note


def _unstreamed(callbacks: Callbacks) -> Callbacks:
    """Keeps a loser's tokens from the user. It also keeps models from streaming, which can lose their ids."""
    if isinstance(callbacks, BaseCallbackManager):
        callbacks = callbacks.copy()
        for handler in [each for each in callbacks.handlers if hasattr(each, "tap_output_aiter")]:
            callbacks.remove_handler(handler)
    return callbacks
