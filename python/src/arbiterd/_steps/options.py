"""The options of a gated step."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

from arbiterd._checks import check_count, check_timeout, listed, one_of
from arbiterd._errors import UsageError
from arbiterd._replies.values import HISTORY_RULES, MATCHES, HistoryRule, Match


class VotingKeywords(TypedDict, total=False):
    """What a step and a voted LangGraph node both take. docs/python-steps.md describes each."""

    replicas: int
    timeout: float | None
    max_calls: int | None
    key: Callable[[Any], object] | None
    cross_check: Callable[..., Any] | None
    history: HistoryRule | None
    require: Collection[tuple[str, Mapping[str, Any]]]
    memoize: bool
    mask: Collection[str]
    unvoted: Collection[str]
    match: Match | None
    lead: int | None


class StepKeywords(VotingKeywords, total=False):
    shared: Collection[str]
    keep_stragglers: bool


@dataclass(frozen=True, kw_only=True)
class StepOptions:
    replicas: int = 3
    timeout: float | None = 300
    max_calls: int | None = None
    key: Callable[[Any], object] | None = None
    cross_check: Callable[..., Any] | None = None
    history: HistoryRule | None = None
    require: Collection[tuple[str, Mapping[str, Any]]] = ()
    memoize: bool = True
    mask: Collection[str] = ()
    unvoted: Collection[str] = ()
    match: Match | None = None
    lead: int | None = None
    shared: Collection[str] = ()
    keep_stragglers: bool = False

    def __post_init__(self) -> None:
        check_count("replicas", self.replicas)
        check_count("lead", self.lead)
        check_timeout(self.timeout)
        if self.budget < self.replicas:
            raise UsageError(f"max_calls is {self.max_calls}, which is less than {self.replicas} replicas")
        if self.shared and self.keep_stragglers:
            raise UsageError("keep_stragglers cannot go with shared: they would write after the step ended")
        one_of("match", self.match, MATCHES)
        one_of("history", self.history, HISTORY_RULES)
        for option in ("require", "mask", "unvoted", "shared"):
            listed(option, getattr(self, option))

    @property
    def budget(self) -> int:
        return 3 * max(self.replicas, self.lead or 0, 3) if self.max_calls is None else self.max_calls
