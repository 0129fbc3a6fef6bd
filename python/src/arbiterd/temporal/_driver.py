"""Driving the machine in workflow code, with an activity for all that is not deterministic."""

import asyncio
import contextlib
import functools
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

from google.protobuf.json_format import ParseDict
from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import FailureError, is_cancelled_exception

from arbiterd import arbiter_pb2 as pb
from arbiterd._decision import describe
from arbiterd._errors import Cancelled, Refused, UsageError
from arbiterd._machine import commands
from arbiterd._machine.branch import Effect, Job, Outcome
from arbiterd._machine.commands import Command, Computed, Course, Program
from arbiterd._machine.machine import Machine
from arbiterd._steps.given import compute
from arbiterd._transport.settings import notify
from arbiterd.temporal import _messages as messages
from arbiterd.temporal._functions import write_function
from arbiterd.temporal._outbox import ONCE, Batches, Outbox
from arbiterd.temporal._values import decode, encode

T = TypeVar("T")

ON_DECISION = "arbiterd.on_decision"
_UNTIL_ANSWERED = RetryPolicy(
    maximum_interval=timedelta(seconds=10), non_retryable_error_types=["UsageError"]
)


class Driver:
    def __init__(
        self,
        machine: Machine,
        outbox: Outbox,
        heartbeat: float,
        effect_retry: RetryPolicy,
        on_overturn: Callable[[pb.Decision], None] | None,
    ) -> None:
        self._machine, self._effect_retry, self._on_overturn = machine, effect_retry, on_overturn
        self._execute = functools.partial(outbox.execute, heartbeat=heartbeat)
        self._branches: dict[str, asyncio.Task[None]] = {}
        self._detached: list[asyncio.Task[None]] = []
        self._decisions = Batches(functools.partial(self._execute, messages.ARBITRATE, retry=_UNTIL_ANSWERED))
        # A report is not retried, because the daemon counts it each time that it comes.
        self._reports = Batches(functools.partial(self._execute, messages.REPORT))

    def drive_at_once(self, program: Program[T]) -> T:
        """Runs a program that needs no activity."""
        course = Course(program)
        for command in course:
            if not isinstance(command, commands.Compute) or callable(command.source):
                program.close()
                raise UsageError("this given step must wait for an earlier one: give it a function to await")
            course.reply = compute(command.source, ())
        return course.result

    async def drive(self, program: Program[T]) -> T:
        """Once its effects have begun, a program is finished: a caller that saw a timeout might act again."""
        course, cancelled = Course(program), False
        task = asyncio.create_task(self._follow(course))
        while not task.done():
            try:
                await workflow.wait([task])
            except asyncio.CancelledError:
                cancelled = True
                if not course.acting:
                    task.cancel()
        if cancelled and not course.acting:
            raise asyncio.CancelledError
        task.result()
        if cancelled and workflow.cancellation_reason() is not None:
            raise asyncio.CancelledError
        return course.result

    async def _follow(self, course: Course[Any]) -> None:
        """The reports are waited for, because the workflow may end next."""
        try:
            for command in course:
                try:
                    course.reply = await self._carry_out(command)
                except (Exception, asyncio.CancelledError) as error:
                    course.error = error
        except Exception:
            await self._report()
            raise
        await self._report()

    async def _carry_out(self, command: Command) -> Any:
        match command:
            case commands.Launch(job):
                self._branches[job.branch_id] = asyncio.create_task(self._branch(job))
            case commands.Cancel(branch_ids, hear):
                stopping = [self._branches.pop(each) for each in branch_ids if each in self._branches]
                for task in stopping:
                    task.cancel()
                if hear and stopping:
                    await workflow.wait(stopping)  # Each hands the machine what it has read.
                return {}
            case commands.Wait(watchers):
                woken = asyncio.Event()
                watchers.append(woken.set)
                await woken.wait()
            case commands.Detach(program):
                self._detached.append(asyncio.create_task(self._follow(Course(program))))
            case commands.Ask(request):
                answer = await self._decisions.answer(request)
                if "refused" in answer:
                    raise Refused(answer["refused"])
                return ParseDict(answer["response"], pb.ArbitrateResponse(), ignore_unknown_fields=True)
            case commands.Perform(effect, key):
                return await self._perform(effect, key)
            case commands.Compute(source, arguments):
                call = {"function": write_function(source), "arguments": encode(arguments)}
                computing = self._execute(messages.GIVEN, call, "a given step")
                return Computed(*decode(await asyncio.shield(computing)))
            case commands.Tell(decision, overturns=True):
                workflow.logger.warning("late evidence overturns a COMMIT: %s", describe(decision))
                if self._on_overturn:
                    notify(self._on_overturn, decision)
            case commands.Tell(decision) if not workflow.unsafe.is_replaying():
                with workflow.unsafe.sandbox_unrestricted(), workflow.unsafe.imports_passed_through():
                    workflow.extern_functions()[ON_DECISION](decision)
        return None

    async def _branch(self, job: Job) -> None:
        try:
            written = await self._execute(messages.BRANCH, messages.write_job(job), job.branch_id)
            outcome = messages.read_outcome(written)
            if may_be_retried() and (bare := [e.name for e in outcome.effects if not e.tool["keyed"]]):
                raise UsageError(f"{bare[0]} needs an idempotency_key, as this workflow has a retry policy")
        except Exception as error:
            outcome = Outcome(error=Cancelled() if is_cancelled_exception(error) else error)
        self._branches.pop(job.branch_id, None)
        self._machine.finish(job.branch_id, outcome)

    async def _perform(self, effect: Effect, key: str) -> Any:
        """Only the key makes a second attempt safe, so an effect that takes none gets only one."""
        retry = self._effect_retry if effect.tool["keyed"] else ONCE
        answer = await self._execute(messages.EFFECT, effect.tool | {"key": key}, effect.name, retry=retry)
        try:
            return decode(answer["result"]) if "result" in answer else UsageError(answer["unsent"])
        except UsageError as error:
            return error

    async def _report(self) -> None:
        request = self._machine.request()
        request.reports.extend(self._machine.take_reports())
        if request.reports:
            with contextlib.suppress(FailureError):
                await self._reports.answer(request)


def may_be_retried() -> bool:
    policy = workflow.info().retry_policy
    return policy is not None and policy.maximum_attempts != 1
