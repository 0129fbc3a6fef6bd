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
from arbiterd._machine import branch
from arbiterd._machine.node import Settled, given_message
from arbiterd._machine.shadow import Shadowed
from arbiterd._machine.voted import Voted
from arbiterd._steps.driver import Driver
from arbiterd._steps.given import given_ballot
from arbiterd._steps.work import Scope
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
        driver = Driver(self.settings, _run_id(config, task))
        # All branches get copies of one state, so any name for it will do.
        path = [given_message(_STATE, digest(task.namespace)), *task.path()]
        function, steps = functools.partial(sampler.run, self.node), replace(options.steps, cross_check=check)
        node = (Shadowed if shadow else Voted)(
            driver.machine,
            node_id,
            [Settled(driver.machine, each) for each in path],
            branch.Task(function, steps, scope=Scope(read=read_node)),
        )
        try:
            driver.drive(node.settle(), host)
            return Won(node.result, node.summary())
        except Escalated as error:
            voters = [each.outcome.result for each in node.voters()]
            # If no branch got as far as a vote there is nothing to review, and the cause must show.
            if shadow or not voters:
                raise
            return Split(error, voters)
        finally:
            if options.on_cost:
                spent = node.account
                notify(options.on_cost, Cost(node_id, spent.calls, spent.model_calls, spent.tokens))


def _run_id(config: RunnableConfig, task: Task) -> str:
    """The caller's name for the run, or else LangChain's id of the invocation, which traces also show."""
    settings = config["configurable"]
    return short_name(str(settings.get("arbiter_run_id") or settings.get("run_id") or task.trail.run_id))
