"""Escalations that wait in a workflow, for a person to answer with a query and an update."""

import asyncio
from typing import Any, NamedTuple

from temporalio import workflow
from temporalio.exceptions import ApplicationError

from arbiterd._errors import Escalated
from arbiterd._machine.review import Proposal
from arbiterd.temporal._values import encode

LIST, APPROVE, DENY = "arbiter_reviews", "arbiter_approve", "arbiter_deny"
_MEMO = "arbiter_waiting"


class Denied(Escalated):
    """A reviewer has denied all of a step's proposals."""


class _Review(NamedTuple):
    escalation: Escalated
    since: str
    choice: asyncio.Future[Proposal | None]
    """None is a denial. It is cancelled with its step."""


class Desk:
    """The reviews of one workflow, numbered from 1."""

    def __init__(self) -> None:
        self._reviews: dict[int, _Review] = {}
        workflow.set_query_handler(LIST, self._list)
        workflow.set_update_handler(APPROVE, self._approve, validator=self._chosen)
        workflow.set_update_handler(DENY, self._deny, validator=self._review)

    async def wait(self, escalation: Escalated) -> Proposal:
        """Returns the proposal that is approved, or raises `Denied`."""
        number, step = len(self._reviews) + 1, escalation.proposals[0].step
        review = self._reviews[number] = _Review(escalation, workflow.now().isoformat(), asyncio.Future())
        workflow.logger.warning("the step %r waits for review %d", step, number)
        self._update_memo()
        review.choice.add_done_callback(self._update_memo)
        if chosen := await review.choice:
            return chosen
        raise Denied(f"a reviewer has denied the proposals of {step!r}", escalation.decision) from escalation

    def _open(self) -> dict[int, _Review]:
        return {number: each for number, each in self._reviews.items() if not each.choice.done()}

    def _update_memo(self, *_: object) -> None:
        if (waiting := bool(self._open())) != (_MEMO in workflow.memo()):
            workflow.upsert_memo({_MEMO: waiting or None})

    def _list(self) -> list[dict[str, Any]]:
        return [
            {
                "review": number,
                "step": escalation.proposals[0].step,
                "since": since,
                "why": str(escalation),
                "proposals": [
                    {"proposal": place, "value": encode(p.value), "effects": p.effects, "support": p.support}
                    for place, p in enumerate(escalation.proposals)
                ],
            }
            for number, (escalation, since, _) in self._open().items()
        ]

    def _approve(self, answer: Any) -> str:
        self._review(answer).choice.set_result(self._chosen(answer))
        return "approved"

    def _deny(self, answer: Any) -> str:
        self._review(answer).choice.set_result(None)
        return "denied"

    def _review(self, answer: Any) -> _Review:
        number = _whole_number(answer, "review")
        if number not in self._reviews:
            raise ApplicationError(f"review is {number}, and the open ones are {list(self._open())}")
        if (choice := self._reviews[number].choice).done():
            how = "withdrawn" if choice.cancelled() else "approved" if choice.result() else "denied"
            raise ApplicationError(f"review {number} has been {how} already")
        return self._reviews[number]

    def _chosen(self, answer: Any) -> Any:
        proposals, place = self._review(answer).escalation.proposals, _whole_number(answer, "proposal")
        if not 0 <= place < len(proposals):
            raise ApplicationError(f"proposal is {place}, and must be from 0 to {len(proposals) - 1}")
        return proposals[place]


def _whole_number(answer: Any, name: str) -> int:
    number = answer.get(name) if isinstance(answer, dict) else None
    if type(number) is not int:
        raise ApplicationError(f'the input must be an object whose member "{name}" is a whole number')
    return number
