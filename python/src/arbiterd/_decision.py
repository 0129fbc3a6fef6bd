"""Reading the daemon's decisions."""

import enum

from arbiterd import arbiter_pb2 as pb
from arbiterd._errors import BudgetExhausted, Escalated, NotCommitted


class Verdict(enum.StrEnum):
    COMMIT = "COMMIT"
    PROVISIONAL = "PROVISIONAL"
    REEXPAND = "REEXPAND"
    ESCALATE = "ESCALATE"


_VERDICTS = {pb.Verdict.Value(f"VERDICT_{verdict}"): verdict for verdict in Verdict}

_HINTS = {
    pb.FINDING_CODE_PROVENANCE_UNKNOWN: "A sample id comes from a model's response, and is never made up: "
    "vote on the responses themselves, give their ids in sample_ids, or pass each to sample(). "
    "Code that calls no model is a given step or, after a draft, another draft.",
    pb.FINDING_CODE_CORRELATED_VOTES: "A cache may be replaying one response.",
}


def verdict_of(decision: pb.Decision) -> Verdict:
    return _VERDICTS.get(decision.verdict, Verdict.ESCALATE)


def committed(decision: pb.Decision | None) -> bool:
    return decision is not None and decision.verdict == pb.VERDICT_COMMIT


def findings_with(decision: pb.Decision, code: int) -> list[pb.Finding]:
    return [finding for finding in decision.findings if finding.code == code]


def describe(decision: pb.Decision) -> str:
    lines = [f"{decision.node_id!r} is {verdict_of(decision)}"]
    lines += [f"  {_code_name(finding.code)}: {finding.message}" for finding in decision.findings]
    lines += [hint for code, hint in _HINTS.items() if findings_with(decision, code)]
    return "\n".join(lines)


def refusal(decision: pb.Decision, advice: str = "") -> NotCommitted:
    """The error for a decision that is not COMMIT."""
    message = f"{describe(decision)}\n{advice}" if advice else describe(decision)
    if findings_with(decision, pb.FINDING_CODE_BUDGET_EXHAUSTED):
        return BudgetExhausted(message, decision)
    kind = Escalated if verdict_of(decision) is Verdict.ESCALATE else NotCommitted
    return kind(message, decision)


def _code_name(code: int) -> str:
    known = code in pb.FindingCode.values()
    return pb.FindingCode.Name(code).removeprefix("FINDING_CODE_") if known else f"finding {code}"
