"""A run whose branches are activities."""

import asyncio
import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from temporalio import workflow
from temporalio.common import RetryPolicy

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import short_name
from arbiterd._errors import Escalated, UsageError
from arbiterd._machine.branch import Task
from arbiterd._machine.commands import Program
from arbiterd._machine.machine import Machine
from arbiterd._machine.options import StepOptions
from arbiterd._steps.api import Step, Steps
from arbiterd.temporal._driver import Driver, may_be_retried
from arbiterd.temporal._functions import is_function
from arbiterd.temporal._outbox import Outbox
from arbiterd.temporal._reviews import LIST, Desk

T = TypeVar("T")

_EFFECT_RETRY = RetryPolicy(maximum_attempts=5)
_LEAST_HEARTBEAT_SECONDS = 2
# Starting thousands at once would take longer than the 2 seconds after which Temporal suspects a deadlock.
_MOST_STEPS_AT_WORK = 200


class Run(Steps):
    """The gated steps of a workflow. Make it in workflow code.

    `run_id` is part of each effect's idempotency key. With `review=False` a step raises `Escalated`, and does
    not wait for a person. A worker that is silent for `heartbeat` seconds is taken to have died.
    """

    def __init__(
        self,
        *,
        workflow: str = "",
        run_id: str = "",
        max_calls: int | None = None,
        review: bool = True,
        heartbeat: float = 10,
        effect_retry: RetryPolicy = _EFFECT_RETRY,
        on_overturn: Callable[[pb.Decision], None] | None = None,
    ) -> None:
        if heartbeat < _LEAST_HEARTBEAT_SECONDS:
            raise UsageError(
                f"heartbeat is {heartbeat!r}, and must be at least {_LEAST_HEARTBEAT_SECONDS} seconds"
            )
        shared = _Shared.of_workflow()
        super().__init__(Machine(pb.Policy(), workflow, run_id or shared.next_run_id(), max_calls=max_calls))
        self._driver = Driver(self._machine, shared.outbox, heartbeat, effect_retry, on_overturn)
        self._desk = shared if review else None
        self._places = asyncio.Semaphore(_MOST_STEPS_AT_WORK)

    def given(self, name: str, source: Any, *, after: Sequence[Step[Any]] = ()) -> Any:
        """Declares a value that no model wrote. A function runs as an activity, so await the step then."""
        program = self._given(self._machine.next_id(name), source, after)
        return self._adrive(program) if is_function(source) else self._drive(program)

    def draft(self, name: str, function: Callable[..., Any], **options: Any) -> Any:
        """Declares free text. With `check` it is written now, so await it then."""
        return (self.adraft if options.get("check") else super().draft)(name, function, **options)

    step = Steps.astep

    async def aclose(self) -> None:
        await self._driver.drive(self._machine.close())  # It must not wait behind the steps that it stops.

    def _drive(self, program: Program[T]) -> T:
        return self._driver.drive_at_once(program)

    async def _adrive(self, program: Program[T]) -> T:
        """After a review, it returns the step that carried the approved proposal out."""
        try:
            async with self._places:
                return await self._driver.drive(program)
        except Escalated as escalation:
            if not (self._desk and escalation.proposals):
                raise
            return cast(T, await self.aapprove(await self._desk.wait(escalation)))

    def _task(self, node_id: str, function: Any, options: StepOptions) -> Task:
        if options.shared or options.memoize:
            raise UsageError(
                f"{node_id!r} sets {'shared' if options.shared else 'memoize'}, but branches on different "
                "machines share no memory. To read something once for all of them, use a given step."
            )
        return super()._task(node_id, function, options)


class _Shared(Desk):
    """What the runs of one workflow have in common."""

    def __init__(self) -> None:
        super().__init__()
        self.outbox, self._runs = Outbox(), itertools.count(1)

    @classmethod
    def of_workflow(cls) -> "_Shared":
        if not workflow.in_workflow():
            raise UsageError("arbiterd.temporal.Run is for workflow code: elsewhere, use Arbiter.run")
        # Temporal gives a library no other place in which to keep something for one workflow.
        return getattr(workflow.get_query_handler(LIST), "__self__", None) or cls()

    def next_run_id(self) -> str:
        """A reset keeps this id, and so the effects' keys. A workflow that continues as new gets another."""
        info = workflow.info()
        if may_be_retried():
            raise UsageError(
                "this workflow has a retry policy, and a retry would repeat its effects under new keys. "
                "Give Run a run_id that all attempts share, such as the id of the invoice."
            )
        return f"{short_name(info.workflow_id)}/{info.original_execution_run_id}/{next(self._runs)}"
