"""A run whose branches are activities."""

import asyncio
import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, Unpack

from temporalio import workflow
from temporalio.common import RetryPolicy

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import short_name
from arbiterd._errors import Escalated, UsageError
from arbiterd._machine.branch import Task
from arbiterd._machine.commands import Program
from arbiterd._machine.machine import Machine
from arbiterd._machine.options import DraftKeywords, StepKeywords, StepOptions
from arbiterd._steps.api import Step, Steps
from arbiterd.temporal._driver import Driver
from arbiterd.temporal._messages import name_of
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
        return self._adrive(program) if callable(source) else self._drive(program)

    def draft(
        self,
        name: str,
        function: Callable[..., Any],
        *,
        after: Sequence[Step[Any]] = (),
        check: Callable[..., Any] | None = None,
        **options: Unpack[DraftKeywords],
    ) -> Any:
        """Declares free text. With `check` it is written now, so await it then."""
        return (self.adraft if check else super().draft)(name, function, after=after, check=check, **options)

    async def astep(
        self,
        name: str,
        function: Callable[..., Any],
        *,
        after: Sequence[Step[Any]] = (),
        **options: Unpack[StepKeywords],
    ) -> Step[Any]:
        """Runs `function(recorder, *values of after)` in several activities, and repairs their vote.

        Returns once the effects of the winner, or of the proposal that a reviewer approves, have run.
        """
        try:
            async with self._places:
                return await super().astep(name, function, after=after, **options)
        except Escalated as escalation:
            if not (self._desk and escalation.proposals):
                raise
            return await self.aapprove(await self._desk.wait(escalation))

    step = astep

    def _drive(self, program: Program[T]) -> T:
        return self._driver.drive_at_once(program)

    async def _adrive(self, program: Program[T]) -> T:
        return await self._driver.drive(program)

    def _task(self, node_id: str, function: Any, options: StepOptions) -> Task:
        for option in ("shared", "memoize"):
            if getattr(options, option):
                raise UsageError(
                    f"{node_id!r} sets {option}, but branches on different machines share no memory"
                )
        for each in filter(None, (function, options.key, options.cross_check)):
            name_of(each)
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
        if info.retry_policy and info.retry_policy.maximum_attempts != 1:
            raise UsageError(
                "this workflow has a retry policy, and a retry would repeat its effects under new keys. "
                "Give Run a run_id that all attempts share, such as the id of the invoice."
            )
        return f"{short_name(info.workflow_id)}/{info.original_execution_run_id}/{next(self._runs)}"
