"""One turn of a voted node: the vote, and then what the winner proposed."""

import functools
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import Runnable
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.config import get_config, get_store, get_stream_writer
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from arbiterd._canonical import canonical
from arbiterd._errors import Escalated, UsageError
from arbiterd._given import GivenNode, given_ballot
from arbiterd._graph import Graph
from arbiterd._host import Host
from arbiterd._node import given_message
from arbiterd._recorder import Recorder
from arbiterd._responses import transcript_id
from arbiterd._settings import Settings
from arbiterd._trace import run_effects
from arbiterd._voted import VotedNode
from arbiterd.langgraph._branch import Branch, current
from arbiterd.langgraph._models import Listener, bypass_caches, listener
from arbiterd.langgraph._review import escalate, ruling
from arbiterd.langgraph._store import Overlay
from arbiterd.langgraph._tools import Toolbox, note_private_use, toolbox
from arbiterd.langgraph._trail import this_trail
from arbiterd.langgraph._updates import messages_in, rewritten, spelled, with_results

_STATE = "__input__"  # LangGraph reserves the name, so no node has it.


class Gate:
    def __init__(
        self, settings: Settings, node: Runnable[Any, Any], check: Runnable[Any, Any] | None, box: Toolbox
    ) -> None:
        self._settings, self._node, self._check, self._box = settings, node, check, box

    def __call__(self, state: Any, host: Host) -> Any:
        if outer := current.get():
            outer.refuse("a voted node cannot run inside another")
        config, trail = get_config(), this_trail()
        node_id = trail.next_id(config)
        if answer := ruling(node_id):
            trail.add(config, given_message(node_id, given_ballot(answer)))
            return answer["update"]

        bypass_caches()
        check = functools.partial(self._attempt, self._check, host) if self._check else None
        options = replace(self._box.options, key=self._ballot, cross_check=check)
        graph = Graph(self._settings, {})
        dependencies = [GivenNode(graph, _STATE, lambda: state, ()), *trail.before(config)]
        node = VotedNode(
            graph, node_id, functools.partial(self._attempt, self._node, host), dependencies, options
        )
        try:
            node.settle(host)
        except Escalated as error:
            # If no branch got as far as a vote there is nothing to review, and the cause must show.
            if voters := node.branches.ballots():
                escalate(node_id, error, [self._ballot(node.branches.all[each].result) for each in voters])
            raise
        finally:
            graph.close()
        trail.add(config, node.summary())
        return _carry_out(node_id, node.result, host)

    def _attempt(self, node: Runnable[Any, Any], host: Host, recorder: Recorder, state: Any, *_: Any) -> Any:
        """Runs in the branch's own context, so what it sets stays there."""
        store = get_store()
        branch = Branch(
            recorder, None if store is None else Overlay(store, recorder._trace, note_private_use)
        )
        config = branch.config(get_config())
        var_child_runnable_config.set(config)
        current.set(branch)
        toolbox.set(self._box)
        listener.set(Listener(branch))
        earlier = {message.id or id(message): message for message in messages_in(state)}
        run: Callable[..., Any | Awaitable[Any]] = node.ainvoke if host.loop else node.invoke
        try:
            branch.update = host.resolve(run(state, config), branch.trace.stop)
        except GraphBubbleUp as error:
            branch.refuse(f"a voted node cannot interrupt or steer its parent graph, but raised {error!r}")
        finally:
            if branch.misuse:
                raise branch.misuse
        self._complete(branch, [m for m in messages_in(branch.update) if (m.id or id(m)) not in earlier])
        return branch

    def _complete(self, branch: Branch, messages: list[BaseMessage]) -> None:
        """Takes from the branch's new messages what did not pass through LangChain."""
        replies = [message for message in messages if isinstance(message, AIMessage)]
        if not branch.trace.response_ids:
            for reply in replies:
                branch.recorder.sample(transcript_id(reply))
        answered = {message.tool_call_id for message in messages if isinstance(message, ToolMessage)}
        results = self._box.hold_unanswered(branch, replies, answered | branch.observed)
        branch.update = rewritten(branch.update, lambda part: results.get(id(part)))

    def _ballot(self, branch: Branch) -> str:
        options = self._box.options
        voted = options.key(branch.update) if options.key else branch.update
        update = spelled(voted, options.unvoted, branch.observed)
        effects = canonical([effect.voted_key() for effect in branch.effects.values()])
        return f'{{"update":{update},"effects":{effects}}}'


def _carry_out(node_id: str, winner: Branch, host: Host) -> Any:
    if winner.store:
        winner.store.apply()
    for chunk in winner.chunks:
        get_stream_writer()(chunk)
    effects, asynchronous = winner.effects, bool(host.loop)
    results = run_effects(node_id, list(effects.values()), lambda each: host.resolve(each.run(asynchronous)))
    if any(isinstance(result, Command) for result in results):
        raise UsageError(
            f"an effect of {node_id!r} ran and returned a Command, which a voted node cannot apply"
        )
    return with_results(winner.update, dict(zip(effects, results, strict=True)))
