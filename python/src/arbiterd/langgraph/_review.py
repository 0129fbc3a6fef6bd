"""Handing an ESCALATE to a person, as a LangGraph interrupt."""

from collections.abc import Collection
from typing import Any

from google.protobuf.json_format import MessageToDict
from langgraph.errors import GraphInterrupt
from langgraph.types import interrupt

from arbiterd._errors import Escalated

_HOW = 'Resume with "retry" to vote again, or with {"update": ...} to give the update yourself.'


def ruling(node_id: str) -> dict[str, Any] | None:
    """The update that a person gave on resuming, if the node is not to be voted on.

    A resumed node starts over. Were it to vote first, it could act against the answer.
    """
    answers = []
    try:
        while True:
            answers.append(interrupt(None))
    except GraphInterrupt:
        pass
    if not answers or (isinstance(answers[-1], str) and answers[-1].strip().lower() == "retry"):
        return None
    if not (isinstance(answers[-1], dict) and answers[-1].keys() == {"update"}):
        interrupt({"node": node_id, "message": f"{answers[-1]!r} is not an answer.", "resume": _HOW})
    return dict(answers[-1])


def escalate(node_id: str, error: Escalated, proposals: Collection[str]) -> None:
    """Raises the interrupt."""
    decision = error.decision and MessageToDict(error.decision, preserving_proto_field_name=True)
    interrupt(
        {
            "node": node_id,
            "message": str(error),
            "decision": decision,
            "proposals": sorted(set(proposals)),
            "resume": _HOW,
        }
    )
