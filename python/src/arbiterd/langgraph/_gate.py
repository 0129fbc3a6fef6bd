"""One turn of a voted node: the vote, a review if it takes one, and then what the winner proposed."""

import contextvars
import functools
import threading
import uuid
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.config import get_config
from langgraph.runtime import get_runtime

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import digest
from arbiterd._cost import Cost
from arbiterd._errors import Escalated
from arbiterd._host import Host
from arbiterd._steps.branches import Common
from arbiterd._steps.given import given_ballot
from arbiterd._steps.graph import Graph
from arbiterd._steps.node import given_message
from arbiterd._steps.sampled import SampledNode
from arbiterd._steps.shadow import ShadowNode
from arbiterd._steps.voted import VotedNode
from arbiterd._transport.settings import Settings, notify
from arbiterd.langgraph import _pregel
from arbiterd.langgraph._acting import carry_out
from arbiterd.langgraph._ballot import read_node, shown
from arbiterd.langgraph._branch import Branch, current
from arbiterd.langgraph._journal import Journal, Record
from arbiterd.langgraph._plan import Plan
from arbiterd.langgraph._review import gives_update, question, review
from arbiterd.langgraph._sampling import Sampler
from arbiterd.langgraph._toolbox import Toolbox
from arbiterd.langgraph._trail import final_node, run_id, task_of, trail_of
from arbiterd.langgraph._wiring import is_voted_whole

_STATE = "__input__"  # LangGraph reserves the name, so no node has it.

# A task that has timed out may still be inside an effect when its next attempt starts.
_acting: weakref.WeakValueDictionary[object, Any] = weakref.WeakValueDictionary()
_acting_lock = threading.Lock()
_task_at_work = contextvars.ContextVar("arbiterd_task", default="")


@dataclass(frozen=True)
class Gate:
    settings: Settings
    node: Runnable[Any, Any]
    check: Runnable[Any, Any] | None
    box: Toolbox
    on_cost: Callable[[Cost], None] | None

    def __call__(self, state: Any, host: Host) -> Any:
        outer = current.get()
        if outer and self.settings.shadow:
            return host.resolve((self.node.ainvoke if host.loop else self.node.invoke)(state, get_config()))
        if outer and not outer.trace.live:
            outer.refuse("a voted node cannot run inside another")
        return contextvars.copy_context().run(self._pass, state, host)

    def _pass(self, state: Any, host: Host) -> Any:
        config = get_config()
        task = task_of(config)
        if _task_at_work.get() == task:
            # An effect has called a voted Runnable. No resume may find that part of the effect by itself.
            return self._turn(state, config, Journal(config, uuid.uuid4(), self.box.effects, host), host)
        _task_at_work.set(task)
        attempt = task, getattr(getattr(get_runtime(), "execution_info", None), "node_attempt", 1)
        with _acting_lock:
            turn = _acting.setdefault((config["configurable"].get("thread_id"), task), threading.Lock())
        call = self.box, None if is_voted_whole(config) else given_ballot(state)
        with turn, trail_of(config).passes[attempt].numbered(call) as ordinal:
            update = self._turn(state, config, Journal(config, ordinal, self.box.effects, host), host)
            host.abandoned.check()
        return update

    def _turn(self, state: Any, config: RunnableConfig, journal: Journal, host: Host) -> Any:
        trail, record, answers = trail_of(config), journal.record, _pregel.Answers(config)
        node_id = trail.next_id(config)
        if not (journal.kept or self.settings.shadow) and gives_update(answers.latest()):
            # The thread was paused by a version that kept no record. A vote could act against the answer.
            record.question = {"proposals": []}
        answers.skip(record.answers)
        var_child_runnable_config.set(answers.config)
        while record.plan is None:
            if record.question is not None:
                review(node_id, record)
                record.answers = answers.used
            else:
                self._vote(node_id, state, config, host, record)
            if journal.kept or record.plan is None or record.plan.effects:
                journal.save()
        update = carry_out(node_id, journal, answers, host)
        trail.add(config, _renamed(record.plan.summary, node_id))
        return update

    def _vote(self, node_id: str, state: Any, config: RunnableConfig, host: Host, record: Record) -> None:
        """Leaves a plan in the record, or a question for a person."""
        shadow = self.settings.shadow
        sampler = Sampler(self.box, state, config, host, shadow=shadow)
        check = functools.partial(sampler.run, self.check) if self.check else None
        graph = Graph(self.settings, {}, run_id(config))
        # All branches get copies of one state, so any name for it will do.
        start = final_node(given_message(_STATE, digest(task_of(config))))
        common = Common(functools.partial(read_node, self.box.options, bool(self.box.effects)))
        node = (ShadowNode if shadow else VotedNode)(
            graph,
            node_id,
            functools.partial(sampler.run, self.node),
            [start, *trail_of(config).before(config)],
            replace(self.box.options, cross_check=check),
            common,
        )
        try:
            node.settle(host)
            record.plan, record.begun = _plan(node.result, node.summary()), False
        except Escalated as error:
            # If no branch got as far as a vote there is nothing to review, and the cause must show.
            if shadow or not (proposals := self._proposals(node)):
                raise
            record.question, record.proposals = (
                question(node_id, error, list(proposals)),
                [*proposals.values()],
            )
        finally:
            graph.close()
            if self.on_cost:
                notify(self.on_cost, Cost(node_id, common.calls, node.meter.model_calls, node.meter.tokens))

    def _proposals(self, node: SampledNode) -> dict[str, Plan]:
        voters = [node.branches.all[each].result for each in node.branches.ballots()]
        distinct = {shown(self.box.options, branch): branch for branch in voters}
        return {
            text: _plan(distinct[text], given_message(node.id, given_ballot(text)))
            for text in sorted(distinct)
        }


def _plan(branch: Branch, summary: pb.Node) -> Plan:
    effects = [each.planned for each in branch.held if not each.planned.request.has_run]
    return Plan(branch.update, summary, effects, branch.before_effects, branch.after_effects)


def _renamed(summary: pb.Node, node_id: str) -> pb.Node:
    """A resumed invocation numbers its turns afresh."""
    summary.id = node_id
    return summary
