"""The options of a step or a draft. docs/python.md describes each."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import short_name
from arbiterd._checks import LARGEST_COUNT, check_count, check_function, check_timeout, listed, one_of
from arbiterd._errors import UsageError
from arbiterd._replies.values import HISTORY_RULES, MATCHES, HistoryRule, Match


class DraftKeywords(TypedDict, total=False):
    """What a draft takes. The first three are for the vote of its check."""

    replicas: int | None
    lead: int | None
    quorum: tuple[int, int] | None
    max_faults: int | None
    fault_domain: Callable[[int], str] | Sequence[str] | None
    timeout: float | None
    max_calls: int | None
    history: HistoryRule | None
    memoize: bool
    mask: Collection[str]


class VotingKeywords(DraftKeywords, total=False):
    """What a step and a voted LangGraph node both take."""

    key: Callable[[Any], object] | None
    cross_check: Callable[..., Any] | None
    require: Collection[tuple[str, Mapping[str, Any]]]
    unvoted: Collection[str]
    match: Match | None


class StepKeywords(VotingKeywords, total=False):
    shared: Collection[str]
    keep_stragglers: bool


@dataclass(frozen=True, kw_only=True)
class StepOptions:
    replicas: int | None = None
    lead: int | None = None
    quorum: tuple[int, int] | None = None
    max_faults: int | None = None
    fault_domain: Callable[[int], str] | Sequence[str] | None = None
    timeout: float | None = 300
    max_calls: int | None = None
    history: HistoryRule | None = None
    memoize: bool = False
    mask: Collection[str] = ()
    key: Callable[[Any], object] | None = None
    cross_check: Callable[..., Any] | None = None
    require: Collection[tuple[str, Mapping[str, Any]]] = ()
    unvoted: Collection[str] = ()
    match: Match | None = None
    shared: Collection[str] = ()
    keep_stragglers: bool = False

    def __post_init__(self) -> None:
        check_count("replicas", self.replicas)
        check_count("lead", self.lead)
        check_count("max_calls", self.max_calls and min(self.max_calls, LARGEST_COUNT))
        for option in ("require", "mask", "unvoted", "shared"):
            listed(option, getattr(self, option))
        for option in ("key", "cross_check"):
            check_function(option, getattr(self, option))
        check_count("max_faults", self.max_faults, least=0)
        check_timeout(self.timeout)
        one_of("match", self.match, MATCHES)
        one_of("history", self.history, HISTORY_RULES)
        if self.quorum is not None:
            _check_quorum(self.quorum)
        if isinstance(self.fault_domain, str):
            raise UsageError("fault_domain must be a list of names, or a function of the branch's index")
        if self.shared and self.keep_stragglers:
            raise UsageError("keep_stragglers cannot go with shared: they would write after the step ended")

    def rules(self, node_id: str) -> pb.Node:
        """A message with the settings by which the daemon counts."""
        seats, of = self.quorum or (0, 0)
        quorum = pb.Quorum(seats=seats, of=of, lead=self.lead) if seats or self.lead else None
        return pb.Node(id=node_id, quorum=quorum, max_faults=self.max_faults)

    def domain_of(self, index: int) -> str:
        if not (domains := self.fault_domain):
            return ""
        domain = domains(index) if callable(domains) else domains[index % len(domains)]
        if not isinstance(domain, str):
            raise UsageError(f"the fault_domain of branch {index} is {domain!r}, and must be a string")
        return short_name(domain)


def _check_quorum(quorum: object) -> None:
    match quorum:
        case [int(seats), int(of)] if 1 <= seats <= of:
            check_count("quorum", of)
        case _:
            raise UsageError(f"quorum is {quorum!r}, and must be a pair such as (5, 8), for 5 seats of 8")
