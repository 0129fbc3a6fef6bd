"""Running a node once, as a branch."""

from collections.abc import Callable
from typing import Any

from langchain_core.callbacks import BaseCallbackManager, CallbackManager
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import get_runtime

from arbiterd._canonical import private_copy
from arbiterd._host import Host
from arbiterd._replies.langchain import without_cache
from arbiterd._replies.reply import Reply, check_replies, read_reply
from arbiterd._steps.recorder import Recorder
from arbiterd._target import Target
from arbiterd.langgraph import _pregel
from arbiterd.langgraph._ballot import unanswered
from arbiterd.langgraph._branch import Branch, current
from arbiterd.langgraph._caches import global_cache_skipped
from arbiterd.langgraph._context import Fork
from arbiterd.langgraph._listener import in_flight
from arbiterd.langgraph._options import NodeOptions
from arbiterd.langgraph._runs import here
from arbiterd.langgraph._store import Overlay, Watched
from arbiterd.langgraph._unvoted import Unvoted, Withholding
from arbiterd.langgraph._updates import WrittenReply, messages_in


class Sampler:
    """Runs the branches of one turn of a node. Each has a context of its own, so what it sets stays there."""

    def __init__(
        self,
        options: NodeOptions,
        state: Any,
        unvoted: list[Unvoted],
        config: RunnableConfig,
        host: Host,
        *,
        shadow: bool,
    ) -> None:
        self._unvoted, self._pool = unvoted, here().pool
        self._options, self._config, self._host, self._shadow = options, config, host, shadow
        self._state, self._runtime = state, get_runtime()
        self._shared = {"context": self._runtime.context, "settings": _pregel.user_settings(config)}

    def run(self, node: Runnable[Any, Any], recorder: Recorder, *_: Any) -> Branch:
        branch = Branch(recorder._trace, self._options, self._config["metadata"]["langgraph_checkpoint_ns"])
        current.set(branch)
        state = self._state if branch.trace.live else private_copy(self._state)
        earlier: list[BaseMessage] = []
        with branch.trace.unobtrusive():
            earlier += messages_in(state)
        try:
            (self._run_live if branch.trace.live else self._run_apart)(node, state, branch)
        finally:
            branch.running = False
        with branch.trace.unobtrusive():
            branch.report_reads()
            _note_replies(branch, _new_messages(branch.outcome.update, earlier))
            branch.trace.targets += self._targets(branch, state)
        return branch

    def _run_live(self, node: Runnable[Any, Any], state: Any, branch: Branch) -> None:
        """Runs the program itself. It may change its state and context, so the other branches get copies."""
        config = self._config
        with branch.trace.unobtrusive():
            self._state, self._shared = private_copy(state), self._fork().value
        if self._runtime.store is not None:
            store = Watched(self._runtime.store, branch.trace)
            config = _pregel.with_runtime(config, self._runtime.override(store=store))
        branch.outcome.update = self._host.resolve(self._invoke(node, state, config), self._host.abandoned)

    def _run_apart(self, node: Runnable[Any, Any], state: Any, branch: Branch) -> None:
        withholding = Withholding(self._unvoted, branch)
        fork, outcome = self._fork(), branch.outcome
        store = None if self._runtime.store is None else Overlay(self._runtime.store, branch.trace)
        runtime = self._runtime.override(
            store=store, stream_writer=outcome.chunks.append, context=fork.value["context"]
        )
        config = _pregel.cut_off(self._config, lambda what: branch.refuse(f"a voted node cannot {what}"))
        config["configurable"] |= fork.value["settings"]
        config["callbacks"] = self._callbacks(branch)
        config = _pregel.with_runtime(config, runtime)
        try:
            with global_cache_skipped(), in_flight(self._options, self._pool):
                running = self._invoke(without_cache(node), withholding.hide(state), config)
                update = self._host.resolve(running, branch.trace.stop)
        except GraphBubbleUp as error:
            branch.refuse(f"a voted node cannot interrupt or steer its parent graph, but raised {error!r}")
        outcome.update = withholding.restore(update, self._state)
        outcome.writes, outcome.context = store.writes() if store else [], fork

    def _invoke(self, node: Runnable[Any, Any], state: Any, config: RunnableConfig) -> Any:
        var_child_runnable_config.set(config)
        invoke: Callable[..., Any] = node.ainvoke if self._host.loop else node.invoke
        return invoke(state, config)

    def _callbacks(self, branch: Branch) -> BaseCallbackManager:
        """They keep a loser's tokens from the user, and models from streaming, which can lose their ids."""
        callbacks = CallbackManager.configure(None if self._shadow else self._config.get("callbacks"))
        for handler in [each for each in callbacks.handlers if hasattr(each, "tap_output_aiter")]:
            callbacks.remove_handler(handler)
        callbacks.add_tags([branch.tag])
        return callbacks

    def _fork(self) -> Fork:
        return Fork(self._shared, root=self._shared["context"])

    def _targets(self, branch: Branch, state: Any) -> list[Target]:
        if (find := self._options.targets) is None:
            return []
        calls = ({"name": call.name, "args": call.arguments} for call in branch.pending)
        found = [each for call in calls for each in find(call, state) or ()]
        for each in found:
            if not isinstance(each, Target):
                branch.refuse(f"targets must return a list of arbiterd.Target, and gave {each!r}")
        return found


def _new_messages(update: Any, earlier: list[BaseMessage]) -> list[BaseMessage]:
    known = {each.id or id(each) for each in earlier}
    messages = [each for each in messages_in(update) if (each.id or id(each)) not in known]
    # Written replies have no id to tell old from new, and their answers may be in a format that is not read.
    older = {id(each) for each in messages if isinstance(each, WrittenReply)}
    older.discard(next((id(each) for each in reversed(messages) if isinstance(each, AIMessage)), 0))
    return [each for each in messages if id(each) not in older]


def _note_replies(branch: Branch, messages: list[BaseMessage]) -> None:
    """Checks the new replies in a branch's update, and notes the calls that they leave to the graph."""
    written = {id(each): each for each in messages if isinstance(each, AIMessage)}.values()
    whole = (each for each in written if not isinstance(each, WrittenReply))
    replies = [read_reply(each, through_graph=True) or Reply() for each in whole]
    if not branch.trace.replies:
        # The model was called neither through LangChain nor through `sample`.
        branch.trace.charge(len(replies), sum(reply.tokens for reply in replies))
        branch.trace.add_replies(replies)
    check_replies(replies)
    calls = (call for each in written for call in unanswered(each, messages))
    branch.pending = [call for call in calls if call.id not in branch.observed]
