"""Handing an ESCALATE to a person, as a LangGraph interrupt."""

from collections.abc import Sequence
from typing import Any

from google.protobuf.json_format import MessageToDict
from langgraph.types import interrupt

from arbiterd._errors import Escalated
from arbiterd._steps.given import given_ballot
from arbiterd._steps.node import given_message
from arbiterd.langgraph._journal import Record
from arbiterd.langgraph._plan import Plan

_HOW = (
    'Resume with {"approve": N} to carry out proposals[N], with "retry" to vote again, '
    'or with {"update": ...} to give the update yourself.'
)


def question(node_id: str, error: Escalated, proposals: Sequence[str]) -> dict[str, Any]:
    return {
        "node": node_id,
        "message": str(error),
        "decision": error.decision and MessageToDict(error.decision, preserving_proto_field_name=True),
        "proposals": list(proposals),
        "resume": _HOW,
    }


def gives_update(answer: object) -> bool:
    return isinstance(answer, dict) and answer.keys() == {"update"}


def review(node_id: str, record: Record) -> None:
    """Raises the record's interrupt or, once it has an answer, notes that in the record."""
    assert record.question is not None
    answer = interrupt(record.question)
    if gives_update(answer):
        record.plan = Plan(answer["update"], given_message(node_id, given_ballot(answer)))
    elif not (isinstance(answer, str) and answer.strip().lower() == "retry"):
        index = _approved(answer, record.question["proposals"])
        record.plan = None if index is None else record.proposals[index]
        if record.plan is None:
            fault = "is not an answer" if index is None else "names a proposal that could not be checkpointed"
            record.question = record.question | {"message": f"{answer!r} {fault}."}
            return
    record.question, record.proposals = None, []


def _approved(answer: object, proposals: list[str]) -> int | None:
    """A proposal is named by its position or by its text."""
    choice = answer["approve"] if isinstance(answer, dict) and answer.keys() == {"approve"} else None
    if isinstance(choice, str):
        return proposals.index(choice) if choice in proposals else None
    # True is an int, and would approve the second proposal.
    return choice if type(choice) is int and 0 <= choice < len(proposals) else None
