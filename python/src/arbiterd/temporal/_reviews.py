"""Escalations that wait in a workflow, for a person to answer with a query and an update."""

import asyncio
import itertools
from dataclasses import dataclass, field
from typing import Any

from temporalio import workflow
from temporalio.exceptions import ApplicationError

from arbiterd._errors import Escalated
from arbiterd._machine.review import Proposal
from arbiterd.temporal._values import encode

LIST, APPROVE, DENY = "arbiter_reviews", "arbiter_approve", "arbiter_deny"
_MEMO = "arbiter_waiting"


class Denied(Escalated):
    """A reviewer has denied all of a step's proposals."""


@dataclass
class _Review:
    escalation: Escalated
    since: str
    answered: asyncio.Event = field(default_factory=asyncio.Event)
    chosen: Proposal | None = None


class Desk:
    """The reviews of one workflow, numbered from 1."""

    def __init__(self) -> None:
        self._open: dict[int, _Review] = {}
        self._answers: dict[int, str] = {}
        self._numbers = itertools.count(1)
        workflow.set_query_handler(LIST, self.reviews)
        workflow.set_update_handler(APPROVE, self._approve, validator=self._chosen)
        workflow.set_update_handler(DENY, self._deny, validator=self._review)

    async def wait(self, escalation: Escalated) -> Proposal:
        """Returns the proposal that is approved, or raises `Denied`."""
        number, review = next(self._numbers), _Review(escalation, workflow.now().isoformat())
        if not self._open:
            workflow.upsert_memo({_MEMO: True})
        self._open[number] = review
        step = escalation.proposals[0].step
        workflow.logger.warning("the step %r waits for review %d", step, number)
        try:
            await review.answered.wait()
        except asyncio.CancelledError:
            self._close(number, "withdrawn")
            raise
        if review.chosen is None:
            raise Denied(
                f"a reviewer has denied the proposals of {step!r}", escalation.decision
            ) from escalation
        return review.chosen

    def reviews(self) -> list[dict[str, Any]]:
        """Lists the escalations that wait for an answer."""
        return [
            {
                "review": number,
                "step": review.escalation.proposals[0].step,
                "since": review.since,
                "why": str(review.escalation),
                "proposals": [
                    {
                        "proposal": place,
                        "value": encode(each.value),
                        "effects": each.effects,
                        "support": each.support,
                    }
                    for place, each in enumerate(review.escalation.proposals)
                ],
            }
            for number, review in self._open.items()
        ]

    def _approve(self, answer: Any) -> str:
        self._review(answer).chosen = self._chosen(answer)
        return self._close(answer["review"], "approved")

    def _deny(self, answer: Any) -> str:
        self._review(answer)
        return self._close(answer["review"], "denied")

    def _close(self, number: int, how: str) -> str:
        if review := self._open.pop(number, None):
            self._answers[number] = how
            review.answered.set()
            if not self._open:
                workflow.upsert_memo({_MEMO: None})
        return how

    def _review(self, answer: Any) -> _Review:
        number = _whole_number(answer, "review")
        if number in self._answers:
            raise ApplicationError(f"review {number} has been {self._answers[number]} already")
        if number not in self._open:
            raise ApplicationError(f"review is {number}, and the open ones are {list(self._open)}")
        return self._open[number]

    def _chosen(self, answer: Any) -> Proposal:
        proposals, place = self._review(answer).escalation.proposals, _whole_number(answer, "proposal")
        if not 0 <= place < len(proposals):
            raise ApplicationError(f"proposal is {place}, and must be from 0 to {len(proposals) - 1}")
        chosen: Proposal = proposals[place]
        return chosen


def _whole_number(answer: Any, name: str) -> int:
    number = answer.get(name) if isinstance(answer, dict) else None
    if type(number) is not int:
        raise ApplicationError(f'the input must be an object whose member "{name}" is a whole number')
    return number
