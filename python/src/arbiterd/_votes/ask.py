"""Drawing samples until the vote on them is settled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from arbiterd import arbiter_pb2 as pb
from arbiterd._checks import check_count, check_timeout, checked_run_id, one_of, quorum_with
from arbiterd._errors import UsageError
from arbiterd._host import Host
from arbiterd._replies.values import MATCHES, Match
from arbiterd._transport.session import RunId, Session
from arbiterd._transport.settings import Settings
from arbiterd._votes.draw import Sampler
from arbiterd._votes.poll import Poll, TargetsOf, Vote

_NODE = "ask"


class AskKeywords(TypedDict, total=False):
    """What `ask` takes. docs/python.md describes each."""

    extract: Callable[[Any], Any] | None
    lead: int | None
    max_branches: int | None
    match: Match | None
    targets: TargetsOf | None
    timeout: float | None
    run_id: str


@dataclass(frozen=True, kw_only=True)
class AskOptions:
    extract: Callable[[Any], Any] | None = None
    lead: int | None = None
    max_branches: int | None = None
    match: Match | None = None
    targets: TargetsOf | None = None
    timeout: float | None = 300
    run_id: str = ""

    def __post_init__(self) -> None:
        check_count("lead", self.lead)
        check_count("max_branches", self.max_branches)
        if self.max_branches and self.lead and self.max_branches < self.lead:
            raise UsageError(
                f"max_branches is {self.max_branches}, which is too few for a lead of {self.lead}"
            )
        one_of("match", self.match, MATCHES)
        checked_run_id(self.run_id)
        check_timeout(self.timeout)
        for option in ("extract", "targets"):
            if getattr(self, option) is not None and not callable(getattr(self, option)):
                raise UsageError(f"{option} must be a function")


class Inquiry:
    """One call of `ask`. It uses a stream, so that the daemon's metrics count each sample once."""

    def __init__(self, settings: Settings, models: Sequence[Any], prompt: Any, options: AskOptions) -> None:
        self._settings, self._options = settings, options
        self._sampler = Sampler(models, prompt, options.extract, options.timeout)
        self._poll = Poll(_NODE, options.match)
        self._session = Session(settings, RunId(options.run_id))

    def settle(self, host: Host) -> Vote:
        try:
            decision = self._sample_until_settled(host)
        finally:
            self._session.close()
        self._settings.report(decision)
        return self._poll.outcome(decision, self._settings.shadow)

    def _sample_until_settled(self, host: Host) -> pb.Decision | None:
        self._put_node(self._options.max_branches)
        first_round = min(self._fewest_to_settle(), self._budget())
        if self._settings.shadow:
            self._draw(first_round, host)
            return self._settings.consult(self._judge)
        self._session.ask()  # No call is spent unless a daemon is there to judge it.
        remedy: pb.Remedy | None = pb.Remedy(branches=first_round)
        while remedy:
            self._draw(remedy.branches, host)
            self._session.discard(remedy.discard)
            decision = self._judge()
            remedy = _resampling(decision)
            drawn = len(self._poll.branches)
            budget = drawn if self._poll.split_by_prose(decision) else self._budget()
            if remedy and drawn + remedy.branches > budget:
                # The operator's limit allowed this remedy, so the budget can only lower that limit.
                self._put_node(budget)
                return self._judge()
        return decision

    def _draw(self, count: int, host: Host) -> None:
        for answer in self._sampler.draw(count, host):
            self._session.add_branch(self._poll.add(answer, self._options.targets))

    def _judge(self) -> pb.Decision:
        return self._session.ask(_NODE)[_NODE]

    def _put_node(self, max_branches: int | None) -> None:
        node = pb.Node(
            id=_NODE,
            isolation=pb.ISOLATION_SEALED,
            value_match=MATCHES[self._options.match],
            quorum=quorum_with(self._options.lead),
            max_branches=max_branches,
        )
        self._session.put_node(node)

    def _fewest_to_settle(self) -> int:
        """By the daemon's policy once a decision has shown it, and until then by the client's."""
        policy = self._session.policy or self._settings.policy
        faults = policy.max_faults if policy.HasField("max_faults") else 1
        return max(2 * faults + 1, self._options.lead or policy.quorum.lead)

    def _budget(self) -> int:
        return self._options.max_branches or 3 * max(self._fewest_to_settle(), 3)


def _resampling(decision: pb.Decision) -> pb.Remedy | None:
    """The first remedy, if drawing samples carries it out."""
    if decision.verdict not in (pb.VERDICT_PROVISIONAL, pb.VERDICT_REEXPAND) or not decision.remedies:
        return None
    remedy = decision.remedies[0]
    draws = remedy.action in (pb.ACTION_ADD_REPLICAS, pb.ACTION_RERUN)
    return remedy if draws and (remedy.branches or remedy.discard) else None
