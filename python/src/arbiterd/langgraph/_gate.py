"""One turn of a voted node: the vote, and a review if it takes one."""

import contextlib
import functools
import itertools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.config import get_config

from arbiterd._canonical import digest, short_name
from arbiterd._errors import Escalated, UsageError
from arbiterd._host import Host
from arbiterd._machine import branch
from arbiterd._machine.account import Cost
from arbiterd._machine.commands import Computed
from arbiterd._machine.given import Given
from arbiterd._machine.machine import Machine
from arbiterd._machine.node import Node, Settled, given_message
from arbiterd._machine.shadow import Shadowed
from arbiterd._machine.voted import Voted
from arbiterd._replies.unvoted import wording
from arbiterd._steps.driver import Driver
from arbiterd._steps.work import Scope
from arbiterd._transport.connection import log
from arbiterd._transport.settings import Settings, notify
from arbiterd.langgraph._ballot import read_node, shown, votes_on_calls
from arbiterd.langgraph._branch import Branch
from arbiterd.langgraph._listener import in_flight
from arbiterd.langgraph._options import NodeOptions
from arbiterd.langgraph._review import Review
from arbiterd.langgraph._runs import here, task_of
from arbiterd.langgraph._sampling import Sampler
from arbiterd.langgraph._trail import Task
from arbiterd.langgraph._unvoted import ONE_NODE, Cause, Unvoted, disputed_keys, unvoted_summaries
from arbiterd.langgraph._updates import writes_in

_STATE = "__input__"  # LangGraph reserves the name, so no node has it.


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
        if outer := here().branch:
            if not self.settings.shadow:
                outer.refuse("a voted node cannot run inside another")
            return host.resolve((self.node.ainvoke if host.loop else self.node.invoke)(state, config))
        task = task_of(config)
        node_id, ordinal = task.next_id(), next(task.votes)
        task.accounted_for = True
        retries = itertools.count()
        while True:
            review = Review(config, host, (task.namespace, ordinal, next(retries)))
            if not review.asked:
                vote = self._vote(node_id, state, config, task, host)
                if isinstance(vote, Branch):
                    return vote.outcome.apply()
                proposals = {shown(self.options.steps, each): each.outcome for each in vote.voters}
                review.ask(node_id, vote.error, dict(sorted(proposals.items())))
            if chosen := review.answer():
                task.leave(given_message(node_id, wording(chosen.update)))
                task.receive(chosen.update, set())
                return chosen.apply()

    def _vote(
        self, node_id: str, state: Any, config: RunnableConfig, task: Task, host: Host
    ) -> Branch | Split:
        options, shadow = self.options, self.settings.shadow
        sampler = Sampler(options, state, self._unvoted(state, task), config, host, shadow=shadow)
        check = functools.partial(sampler.run, options.check) if options.check else None
        function, steps = functools.partial(sampler.run, self.node), replace(options.steps, cross_check=check)
        driver = Driver(self.settings, _run_id(config, task))
        work = branch.Task(function, steps, scope=Scope(read=read_node))
        path = _path(driver.machine, node_id, task)
        node = (Shadowed if shadow else Voted)(driver.machine, node_id, path, work)
        try:
            # A branch may end before a job that it has left in a pool begins.
            with contextlib.nullcontext() if shadow else in_flight(options, here().pool):
                driver.drive(node.settle(), host)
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
        stopped = [each for each in node.failures() if isinstance(each, UsageError)]
        if shadow and stopped and node.winner and node.winner.votes:
            log.warning("shadow mode passes %r, which a gate would stop: %s", node_id, stopped[0])
        winner: Branch = node.result
        task.leave(node.summary())
        task.leave_out(left_out := self._left_out(node, task))
        task.receive(winner.outcome.update, left_out)
        return winner

    def _unvoted(self, state: Any, task: Task) -> list[Unvoted]:
        parts = [each for each in task.unvoted() if (each.cause, each.node) != (Cause.AGENT, task.name)]
        if any(each.cause == Cause.DRAFT for each in parts):
            return []  # The daemon judges a draft, and tells its operator.
        for key, value in writes_in(state).items():
            parts += [each._replace(key=key) for each in unvoted_summaries(value)]
        # A voted Runnable that a node calls may be given anything that was made from the state.
        return parts if state is task.state else [each.anywhere() for each in parts]

    def _left_out(self, node: Voted, task: Task) -> set[Unvoted]:
        steps, winner = self.options.steps, node.winner
        on_trust = node.fewest_seats == 1
        if not (steps.key or steps.unvoted) or on_trust or not (winner and winner.votes):
            return set()
        keys = disputed_keys([each.outcome.result for each in node.endorsers(winner)], steps.key)
        cause = Cause.AGENT if votes_on_calls(steps) else Cause.LEFT_OUT
        return {Unvoted(key, task.name, cause) for key in keys}


def _path(machine: Machine, node_id: str, task: Task) -> list[Node]:
    # All branches get copies of one state, so any name for it will do.
    messages = [given_message(_STATE, digest(task.namespace)), *task.path()]
    path: list[Node] = [Settled(machine, each) for each in messages]
    taken = {node_id, *(each.id for each in path)}
    for name in sorted({each.node for each in task.unvoted() if each.cause == Cause.DRAFT}):
        draft = Given(machine, f"{name}#draft" if name in taken else name, (), None)
        draft.hold(Computed(None, digest(name), by_model=True))
        draft.one_lane = f"A model ran in the given node {name!r}. {ONE_NODE}"
        path.append(draft)
    return path


def _run_id(config: RunnableConfig, task: Task) -> str:
    """The caller's name for the run, or else LangChain's id of the invocation, which traces also show."""
    settings = config["configurable"]
    return short_name(str(settings.get("arbiter_run_id") or settings.get("run_id") or task.trail.run_id))
