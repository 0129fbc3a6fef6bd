"""What a node has cost, and its closing report."""

from collections import Counter
from typing import NamedTuple

from arbiterd import arbiter_pb2 as pb
from arbiterd._machine.machine import Machine


class Cost(NamedTuple):
    """What one turn of a voted node spent, with its losers and its cross-check."""

    node: str
    branches: int
    model_calls: int
    tokens: int


class Account:
    """A step is reported once, when it ends. What it costs after that is reported as cost alone."""

    def __init__(self, machine: Machine, node_id: str) -> None:
        self.calls = self.model_calls = self.tokens = 0
        self.whole: Account | None = None
        """The account of the step that this node is a part of, which shows this cost to the caller too."""
        self._machine, self._id = machine, node_id
        self._report = pb.StepReport(node_id=node_id, cost_only=True)
        self._losses: Counter[pb.Contamination] = Counter()
        self._open = self._counted = False

    def open(self) -> None:
        """Holds its report back until the step ends."""
        self._open = not self._counted

    def charge(self, *, calls: int = 0, model_calls: int = 0, tokens: int = 0) -> None:
        for account in filter(None, (self, self.whole)):
            account.calls += calls
            account.model_calls += model_calls
            account.tokens += tokens
        self._report.model_calls += model_calls
        self._report.tokens += tokens
        if model_calls or tokens:
            self._owe()

    def hear(self, decision: pb.Decision) -> None:
        if self._open:
            known = self._report.contamination
            known.extend([kind for kind in decision.contamination if kind not in known])

    def lose(self, decision: pb.Decision, tokens: int) -> None:
        """Notes the tokens of branches that were discarded on a decision's word."""
        if decision.contamination and tokens:
            self._losses[decision.contamination[0]] += tokens
            self._owe()

    def close(self, verdict: pb.Verdict) -> None:
        if self._open:
            self._open, self._counted = False, True
            self._report.verdict, self._report.cost_only = verdict, False
            self._owe()

    def _owe(self) -> None:
        if not self._open:
            self._machine.owed[self._id] = self._take

    def _take(self) -> pb.StepReport:
        report, self._report = self._report, pb.StepReport(node_id=self._id, cost_only=True)
        report.losses.extend(pb.Loss(kind=kind, tokens=tokens) for kind, tokens in self._losses.items())
        self._losses.clear()
        return report
