"""What the steps of one run share."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import short_name
from arbiterd._errors import Cancelled, UsageError
from arbiterd._machine.branch import Outcome
from arbiterd._machine.commands import Ask, Cancel, Program, Wait
from arbiterd._replies.unvoted import UnvotedTexts


class Machine:
    keep = 16
    """So many of the newest settled steps are sent with their branches, and can be repaired."""

    def __init__(
        self,
        policy: pb.Policy,
        workflow: str,
        run_id: str = "",
        *,
        max_calls: int | None = None,
        shadow: bool = False,
    ) -> None:
        if not isinstance(run_id, str) or not run_id.isprintable() or len(run_id.encode()) > 256:
            raise UsageError(f"run_id is {run_id!r}, and must be a string of at most 256 printable bytes")
        self.policy, self.workflow, self.run_id, self.shadow = policy, workflow, run_id, shadow
        self.calls_left = math.inf if max_calls is None else max_calls
        self.tick: Callable[[], int] = itertools.count(1).__next__
        """The run's counter, which puts its events in order. The store's ledgers use it too."""
        self.revised_at = 0
        """When something was last taken back on which another step may rest."""
        self.baselines: dict[str, list[int]] = {}
        """When each key that had unsettled writes was made clean again. The store fills it."""
        self.running: dict[str, Callable[[Outcome], None]] = {}
        self.stopped: dict[str, Callable[[Outcome], None]] = {}
        """Branches that were stopped, and may yet say what they cost."""
        self.active: dict[str, Any] = {}
        """The voted steps that are at work."""
        self.owed: dict[str, Callable[[], pb.StepReport]] = {}
        self.unvoted = UnvotedTexts()
        self._closed = False
        self._unfolded: list[Callable[[], bool]] = []
        self._turns: dict[str, Iterator[int]] = {}
        self._terms: dict[bytes, pb.Terms] = {}
        self._planning: dict[bytes, list[Callable[[], object]]] = {}

    def finish(self, branch_id: str, outcome: Outcome) -> None:
        """Takes a branch's outcome. Of a branch that was stopped, only the cost still counts."""
        if take := self.running.pop(branch_id, None) or self.stopped.pop(branch_id, None):
            take(outcome)

    def stop(self, branch_id: str, outcome: Outcome) -> None:
        """Takes what a branch had done when it was cancelled or ran out of time. `finish` may follow."""
        if take := self.running.pop(branch_id, None):
            self.stopped[branch_id] = take
            take(outcome)

    def take_reports(self) -> list[pb.StepReport]:
        """The closing reports that are due. Any request may carry them, but only once."""
        owed, self.owed = self.owed, {}
        return [report() for report in owed.values()]

    def request(self) -> pb.ArbitrateRequest:
        """A request with no evidence yet."""
        return pb.ArbitrateRequest(
            policy=self.policy, workflow=self.workflow, run_id=self.run_id, reports_steps=True
        )

    def close(self) -> Program[None]:
        """Cancels the branches that are still running. Take the last reports after it."""
        self._closed = True
        yield from self.cancel(list(self.running))

    def cancel(self, branch_ids: list[str], *, hear: bool = False) -> Program[None]:
        known = (yield Cancel(branch_ids, hear)) if branch_ids else {}
        for branch_id in branch_ids:
            outcome = known.get(branch_id) or Outcome()
            outcome.error = Cancelled()
            self.stop(branch_id, outcome)

    def check_open(self) -> None:
        if self._closed:
            raise UsageError("the run is closed")

    def next_id(self, name: str) -> str:
        """Each turn of a loop is a node of its own: "act", "act#2", and so on. Any thread may call it."""
        if not isinstance(name, str) or not name or short_name(name) != name:
            raise UsageError(f"a step's name must be 1 to 200 printable bytes with no '#', not {name!r}")
        turn = next(self._turns.setdefault(name, itertools.count(1)))
        return name if turn == 1 else f"{name}#{turn}"

    def terms(self, plan: pb.Node) -> Program[pb.Terms]:
        """The fewest seats and the budget. The daemon is asked once for all steps with these settings."""
        settings = plan.SerializeToString(deterministic=True)
        if settings in self._planning:
            yield Wait(self._planning[settings])
        if settings not in self._terms:
            self._planning.setdefault(settings, [])
            request = self.request()
            request.plans.append(plan)
            try:
                self._terms[settings] = (yield Ask(request)).terms[0]
            finally:
                for wake in self._planning.pop(settings, ()):
                    wake()
        return self._terms[settings]

    def retire(self, fold: Callable[[], bool]) -> None:
        """Notes that a step has settled, and folds the older ones. `fold` says whether its step let it."""
        self._unfolded.append(fold)
        old = max(len(self._unfolded) - self.keep, 0)
        self._unfolded[:old] = [each for each in self._unfolded[:old] if not each()]
