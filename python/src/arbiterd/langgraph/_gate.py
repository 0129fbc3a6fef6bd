"""One turn of a voted node: the vote, and a review if it takes one."""

import functools
import itertools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.config import get_config

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import digest, short_name
from arbiterd._cost import Cost
from arbiterd._errors import Escalated
from arbiterd._host import Host
from arbiterd._steps.branches import Common
from arbiterd._steps.given import given_ballot
from arbiterd._steps.graph import Graph
from arbiterd._steps.node import Node, given_message
from arbiterd._steps.shadow import ShadowNode
from arbiterd._steps.voted import VotedNode
from arbiterd._transport.session import RunId
from arbiterd._transport.settings import Settings, notify
from arbiterd.langgraph._ballot import read_node, shown
from arbiterd.langgraph._branch import Branch, current
from arbiterd.langgraph._options import NodeOptions
from arbiterd.langgraph._review import Review
from arbiterd.langgraph._sampling import Sampler
from arbiterd.langgraph._trail import Task, task_of

_STATE = "__input__"  # LangGraph reserves the name, so no node has it.


class Won(NamedTuple):
    winner: Branch
    summary: pb.Node


class Split(NamedTuple):
    error: Escalated
    voters: list[Branch]


@dataclass(frozen=True)
class Gate:
    settings: Settings
    node: Runnable[Any, Any]
    options: NodeOptions

    def __call__(self, state: Any, host: Host) -> Any:
        config = get_config()
        if outer := current.get():
            if not self.settings.shadow:
                outer.refuse("a voted node cannot run inside another")
            return host.resolve((self.node.ainvoke if host.loop else self.node.invoke)(state, config))
        task = task_of(config)
        node_id, ordinal = task.next_id(), next(task.votes)
        retries = itertools.count()
        while True:
            review = Review(config, host, (task.namespace, ordinal, next(retries)))
            if not review.asked:
                vote = self._vote(node_id, state, config, task, host)
                if isinstance(vote, Won):
                    task.leave(vote.summary)
                    return vote.winner.outcome.apply()
                proposals = {shown(self.options.steps, each): each.outcome for each in vote.voters}
                review.ask(node_id, vote.error, dict(sorted(proposals.items())))
            if chosen := review.answer():
                task.leave(given_message(node_id, given_ballot(chosen.update)))
                return chosen.apply()

    def _vote(self, node_id: str, state: Any, config: RunnableConfig, task: Task, host: Host) -> Won | Split:
        options, shadow = self.options, self.settings.shadow
        sampler = Sampler(options, state, config, host, shadow=shadow)
        check = functools.partial(sampler.run, options.check) if options.check else None
        graph = Graph(self.settings, {}, _run_id(config, task))
        # All branches get copies of one state, so any name for it will do.
        path = [given_message(_STATE, digest(task.namespace)), *task.path()]
        common = Common(functools.partial(read_node, options.steps))
        node = (ShadowNode if shadow else VotedNode)(
            graph,
            node_id,
            functools.partial(sampler.run, self.node),
            [*map(_final_node, path)],
            replace(options.steps, cross_check=check),
            common,
        )
        try:
            node.settle(host)
            return Won(node.result, node.summary())
        except Escalated as error:
            voters = [node.branches.all[each].result for each in node.branches.ballots()]
            # If no branch got as far as a vote there is nothing to review, and the cause must show.
            if shadow or not voters:
                raise
            return Split(error, voters)
        finally:
            graph.close()
            if options.on_cost:
                notify(
                    options.on_cost, Cost(node_id, common.calls, node.meter.model_calls, node.meter.tokens)
                )


def _run_id(config: RunnableConfig, task: Task) -> RunId:
    """The caller's name for the run, or else LangChain's id of the invocation, which traces also show."""
    if named := config["configurable"].get("arbiter_run_id"):
        return RunId(short_name(str(named)))
    return RunId(short_name(str(config["configurable"].get("run_id") or task.trail.run_id)), named=False)


def _final_node(message: pb.Node) -> Node:
    node = Node(message.id, ())
    node.final, node.ballot = message, message.given.value or message.summary.value
    return node
