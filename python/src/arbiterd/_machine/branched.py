"""A node that runs in branches: what a voted step and a draft have in common."""

import bisect
import dataclasses
import functools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import call_key, canonical, digest, private_copy, short_name
from arbiterd._checks import LARGEST_COUNT
from arbiterd._decision import describe
from arbiterd._errors import BudgetExhausted, Cancelled, Ungateable, UsageError
from arbiterd._machine.branch import Attempt, Job, Outcome, Task
from arbiterd._machine.commands import Ask, Launch, Program, RunLive
from arbiterd._machine.machine import Machine
from arbiterd._machine.node import Node, ancestry, request_for
from arbiterd._replies.copies import Copies
from arbiterd._replies.values import HISTORY_RULES

# In shadow mode the program waits for the extra branches, so they get little longer than its own took.
_PATIENCE_FACTOR = 3
_LEAST_PATIENCE_SECONDS = 5


@dataclasses.dataclass
class Budget:
    limit: int = 0
    spent: int = 0


class Branched(Node):
    def __init__(self, machine: Machine, node_id: str, after: Sequence[Node], task: Task) -> None:
        super().__init__(machine, node_id, after)
        self.task, self.options = task, task.options
        self.attempts: dict[str, Attempt] = {}
        self.budget = Budget()
        self.fewest_seats = 0
        """Zero until the daemon has given its terms."""
        self.lanes: dict[int, Attempt] = {}
        """The newest branch in each lane."""
        self.hopeless = False
        """More branches would fare no better. It then has no budget left, so the daemon escalates."""
        self.next_index = self.asked_at = 0
        self.started_at = machine.tick()
        self.copies = Copies(node_id)
        self.from_state: Any = None
        self._replay: dict[str, Any] = {}
        self._states: dict[str, Any] = {}
        self._checkpoints: dict[str, str] = {}
        self._failures: Counter[int] = Counter()
        self._pristine: dict[Node, Any] = {}

    def pending(self) -> list[str]:
        return [each.id for each in self.attempts.values() if not each.ended_at]

    def failures(self) -> list[BaseException]:
        return [each.failure for each in self.attempts.values() if each.failure is not None]

    def is_plain_code(self) -> bool:
        """Whether its branches need no sample. If one called a model, the others may have hit a cache."""
        may_be = self.is_draft or self.task.kind == "check" or any(map(_is_laned, self.dependencies))
        outcomes = (each.outcome for each in self.attempts.values())
        return may_be and not any(each.samples or each.evidence.model_calls for each in outcomes)

    def free_lanes(self, count: int) -> list[int]:
        """Lanes that no seated branch holds. Those whose drafts are written already come first."""
        drafts = branched(filter(_is_laned, self.dependencies))
        written = [{lane for lane, each in draft.lanes.items() if each.votes} for draft in drafts]
        ready = sorted(set.intersection(*written)) if written else []
        lanes = dict.fromkeys([*ready, *range(len(self.lanes) + count)])
        return [lane for lane in lanes if lane not in self.lanes or not self.lanes[lane].seated][:count]

    def calls_left(self) -> int:
        left = min(self.budget.limit - self.budget.spent, self.machine.calls_left)
        return 0 if self.hopeless else int(max(left, 0))

    def describe(self, request: pb.ArbitrateRequest) -> None:
        if self.final:
            return super().describe(request)
        request.nodes.append(self._message())
        request.checkpoints.extend(pb.Checkpoint(hash=a, parent_hash=b) for a, b in self._checkpoints.items())
        ended = [each.evidence for each in self.attempts.values() if each.ended_at]
        plain = self.is_plain_code()
        for evidence in ended:
            request.branches.add(sample_id=evidence.id if plain else "").MergeFrom(evidence)
        for write in (write for branch in ended for write in branch.ledger.writes):
            cleaned = self.machine.baselines.get(write.key, [])
            if (after := bisect.bisect(cleaned, write.sequence)) < len(cleaned):
                request.baselines.add(key=write.key, sequence=cleaned[after])
        return None

    def plan(self) -> Program[None]:
        """Learns the daemon's terms. So no call is spent unless a daemon is there to judge it."""
        if not self.fewest_seats:
            plan = self.options.rules("plan")
            plan.draft, plan.launched = self.is_draft, self.options.replicas or 0
            terms = yield from self.machine.terms(plan)
            self.fewest_seats = terms.fewest_seats
            default = max(terms.max_branches, self.options.replicas or 0, self.budget.limit)
            self.budget.limit = self.options.max_calls or default

    def ask(self) -> Program[pb.Decision]:
        self.asked_at = self.machine.tick()
        decision: pb.Decision = (yield Ask(request_for(self))).decision
        self.machine.check_open()
        self.account.hear(decision)
        return decision

    def afford(self, count: int) -> Program[None]:
        """For branches that no remedy has priced, such as the first ones, or that another step has taken."""
        if count > (left := self.calls_left()):
            self.decision = yield from self.ask()
            message = f"{self.id!r} needs {count} more calls, and its budget has {left} left"
            cause = next(reversed(self.failures()), None)
            why = f". The last one failed: {cause}" if cause else ""
            raise BudgetExhausted(f"{message}{why}\n{describe(self.decision)}", self.decision) from cause

    def start(self, lanes: Sequence[int]) -> Program[None]:
        """Launches a branch in each lane. The drafts above must have been written for them."""
        yield from self.afford(len(lanes))
        for job in [self._enrol(lane) for lane in lanes]:
            yield Launch(job)

    def join(self) -> Program[None]:
        while self.pending():
            yield from self.wait()

    def run_live(self) -> Program[Attempt]:
        """Runs lane 0 as the program itself. It may change its arguments, so the others get copies."""
        job, unsafe = self._enrol(0), None
        try:
            self._pristine = {each: private_copy(each.handed(0)[1]) for each in self.sources}
        except Exception as error:
            unsafe = error
        outcome, self.effect_results, raised = yield RunLive(job)
        outcome.error = outcome.error or unsafe
        self.machine.finish(job.branch_id, outcome)
        if raised:
            raise raised
        patience = max(_PATIENCE_FACTOR * outcome.evidence.latency.ToSeconds(), _LEAST_PATIENCE_SECONDS)
        options = dataclasses.replace(self.options, timeout=min(self.options.timeout or patience, patience))
        self.task = dataclasses.replace(self.task, options=options)
        attempt = self.attempts[job.branch_id]
        attempt.live = True
        return attempt

    def obey(self, remedy: pb.Remedy, decision: pb.Decision) -> None:
        """Discards what a remedy names, and notes the state from which it says to fork."""
        discarded = [self.attempts[branch_id] for branch_id in remedy.discard]
        for attempt in discarded:
            attempt.evidence.status = pb.BRANCH_STATUS_DISCARDED
            self.changed_at = self.machine.tick()
        self.account.lose(decision, sum(each.evidence.tokens for each in discarded))
        self.from_state = self._states.get(remedy.from_state)

    def raise_mistake(self) -> None:
        mistakes = [error for error in self.failures() if isinstance(error, UsageError)]
        for error in mistakes:
            # A few samples that stray are outvoted like any others.
            if not isinstance(error, Ungateable) or 2 * len(mistakes) > len(self.attempts):
                raise error

    def _message(self) -> pb.Node:
        message = self.options.rules(self.id)
        message.depends_on.extend(each.id for each in self.dependencies)
        message.required_observations.extend(call_key(*call) for call in self.options.require)
        message.launched, message.first_sequence = len(self.attempts), self.started_at
        message.draft = self.is_draft
        message.history_rule = HISTORY_RULES[self.options.history]
        if self.fewest_seats:
            message.max_branches = min(len(self.attempts) + self.calls_left(), LARGEST_COUNT)
        if self.machine.shadow or not self.options.shared:
            message.isolation = pb.ISOLATION_PRIVATE_STATE
        return message

    def _seat(self, lane: int, inputs: Sequence[pb.Input], domain: str) -> Attempt:
        # Lanes differ by design, so what came from drafts is no part of the state that was forked.
        state = digest(canonical([(each.node_id, each.value) for each in inputs if not each.branch_id]))
        evidence = pb.Branch(id=self._branch_id(len(self.attempts)), node_id=self.id, parent_state_hash=state)
        evidence.fault_domain = domain
        evidence.inputs.extend(inputs)
        self.changed_at = self.machine.tick()
        self.attempts[evidence.id] = self.lanes[lane] = Attempt(evidence, lane, self.changed_at)
        return self.lanes[lane]

    def _branch_id(self, number: int) -> str:
        return f"{self.id}/{number + 1}"

    def _enrol(self, lane: int) -> Job:
        self.machine.check_open()
        index = self._index_for(lane)
        self.next_index = index + 1
        attempt = self._seat(lane, self.inputs(lane), self.options.domain_of(index))
        self.budget.spent += 1
        self.machine.calls_left -= 1
        self.account.charge(calls=1)
        self.machine.running[attempt.id] = functools.partial(self._take, attempt)
        arguments = [
            self._pristine[each] if each in self._pristine and not each.laned else each.handed(lane)[1]
            for each in self.sources
        ]
        return Job(
            branch_id=attempt.id,
            node_id=self.id,
            index=index,
            task=self.task,
            arguments=arguments,
            from_state=self.from_state,
            key_prefix=self.key_prefix(),
            replay=self._replay,
        )

    def _index_for(self, lane: int) -> int:
        return self.next_index

    def key_prefix(self) -> str:
        return f"{self.machine.run_id}/{self.id}/" if self.machine.run_id else ""

    def _take(self, attempt: Attempt, outcome: Outcome) -> None:
        known, told = attempt.evidence, outcome.evidence
        # A voter that is stopped was most likely waiting for its model, and that call is paid for.
        stopped = isinstance(outcome.error, Cancelled | TimeoutError) and not self.is_draft
        model_calls = max(told.model_calls, known.model_calls, int(stopped))
        tokens = max(told.tokens, known.tokens)
        self.account.charge(model_calls=model_calls - known.model_calls, tokens=tokens - known.tokens)
        if not attempt.ended_at:
            self._record(attempt, outcome)
            self._note_failure(attempt)
            self.wake()
        known.model_calls, known.tokens = model_calls, tokens

    def _record(self, attempt: Attempt, outcome: Outcome) -> None:
        evidence, attempt.outcome = attempt.evidence, outcome
        evidence.MergeFrom(outcome.evidence)
        evidence.status = pb.BRANCH_STATUS_VOTED
        if outcome.error is not None:
            evidence.status, evidence.value = pb.BRANCH_STATUS_FAILED, ""
        for state, parent in outcome.forks:
            evidence.parent_state_hash = self._name(state)
            if parent is not None and self._name(parent) != evidence.parent_state_hash:
                self._checkpoints[evidence.parent_state_hash] = self._name(parent)
        identify = self.copies.draft_ids if self.task.kind == "draft" else self.copies.ids
        if ids := identify(attempt.id, evidence.value, outcome.samples):
            evidence.sample_id, evidence.sample_ids[:] = ids[0], ids[1:]
        elif self.task.kind == "draft" and any(each.laned for each in self.dependencies):
            # Its branches read different texts, and only some of those may need a model.
            evidence.sample_id = "" if outcome.samples or evidence.model_calls else attempt.id
        attempt.ended_at = self.changed_at = self.machine.tick()

    def _name(self, state: object) -> str:
        name = short_name(state) if isinstance(state, str) and state else digest(canonical(state))
        self._states[name] = state
        return name

    def _note_failure(self, attempt: Attempt) -> None:
        """If a lane keeps failing, its drafts are the likely cause, so they will be written anew."""
        if self.machine.shadow or isinstance(attempt.outcome.error, Cancelled):
            return
        in_a_row = self._failures[attempt.lane] = 0 if attempt.votes else self._failures[attempt.lane] + 1
        if in_a_row and in_a_row % 2 == 0:
            # The nearest go first, since a lane may run through a whole loop.
            above = ancestry(self.dependencies, _is_laned) if in_a_row > 2 else self.dependencies
            for draft in branched(filter(_is_laned, above)):
                draft.lanes.pop(attempt.lane, None)


def branched(nodes: Iterable[Node]) -> list[Branched]:
    return [each for each in nodes if isinstance(each, Branched)]


def _is_laned(node: Node) -> bool:
    return node.laned
