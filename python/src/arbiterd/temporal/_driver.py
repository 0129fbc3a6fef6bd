"""Driving the machine in workflow code, with an activity for all that is not deterministic."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, TypeVar

from google.protobuf.json_format import ParseDict
from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ActivityError

from arbiterd import arbiter_pb2 as pb
from arbiterd._decision import describe
from arbiterd._errors import UsageError
from arbiterd._machine import commands
from arbiterd._machine.branch import Effect, Job, Outcome
from arbiterd._machine.commands import Command, Computed, Program
from arbiterd._machine.machine import Machine
from arbiterd._steps.given import compute
from arbiterd.temporal import _messages as messages
from arbiterd.temporal._outbox import ONCE, Batches, Outbox
from arbiterd.temporal._values import decode, encode

T = TypeVar("T")

_UNTIL_ANSWERED = RetryPolicy(maximum_interval=timedelta(seconds=10))


class Driver:
    def __init__(
        self,
        machine: Machine,
        outbox: Outbox,
        heartbeat: float,
        effect_retry: RetryPolicy,
        on_overturn: Callable[[pb.Decision], None] | None,
    ) -> None:
        self._machine, self._outbox, self._heartbeat = machine, outbox, heartbeat
        self._effect_retry, self._on_overturn = effect_retry, on_overturn
        self._branches: dict[str, asyncio.Task[None]] = {}
        self._detached: list[asyncio.Task[None]] = []
        self._acting: set[asyncio.Task[Any] | None] = set()
        """The tasks whose programs have begun to carry out effects."""
        self._decisions, self._reports = Batches(self._arbitrate), Batches(self._report)

    def drive_at_once(self, program: Program[T]) -> T:
        """Runs a program that needs no activity."""
        try:
            command = next(program)
            while isinstance(command, commands.Compute) and not callable(command.source):
                command = program.send(compute(command.source, ()))
        except StopIteration as end:
            result: T = end.value
            return result
        program.close()
        raise UsageError("this given step must wait for an earlier one: give it a function, and await it")

    async def drive(self, program: Program[T]) -> T:
        """Once its effects have begun, a program is finished: a caller that saw a timeout might act again."""
        task, cancelled = asyncio.create_task(self._follow_and_report(program)), None
        while not task.done():
            try:
                await workflow.wait([task])
            except asyncio.CancelledError as error:
                cancelled = error
                if task not in self._acting:
                    task.cancel()
        acted = task in self._acting
        self._acting.discard(task)
        if cancelled and (not acted or (workflow.cancellation_reason() is not None and not task.exception())):
            raise cancelled
        return task.result()

    async def _follow_and_report(self, program: Program[T]) -> T:
        """The reports are waited for, because the workflow may end next."""
        try:
            result = await self._follow(program)
        except Exception:
            await self._send_reports()
            raise
        await self._send_reports()
        return result

    async def _follow(self, program: Program[T]) -> T:
        resume: Callable[[Any], Command] = program.send
        reply: Any = None
        while True:
            try:
                command = resume(reply)
            except StopIteration as end:
                result: T = end.value
                return result
            try:
                resume, reply = program.send, await self._carry_out(command)
            except (Exception, asyncio.CancelledError) as error:
                resume, reply = program.throw, error

    async def _carry_out(self, command: Command) -> Any:
        match command:
            case commands.Launch(job):
                self._branches[job.branch_id] = asyncio.create_task(self._branch(job))
            case commands.Cancel(branch_ids):
                for branch_id in filter(self._branches.__contains__, branch_ids):
                    self._branches.pop(branch_id).cancel()
                return {}
            case commands.Wait(watchers):
                woken = asyncio.Event()
                watchers.append(woken.set)
                await woken.wait()
            case commands.Detach(program):
                self._detached.append(asyncio.create_task(self._follow_and_report(program)))
            case commands.Ask(request):
                answer = await self._decisions.answer(messages.write_proto(request))
                return ParseDict(
                    _field(answer, "response"), pb.ArbitrateResponse(), ignore_unknown_fields=True
                )
            case commands.Perform(effect, key):
                self._acting.add(asyncio.current_task())
                return await self._perform(effect, key)
            case commands.Compute(source, arguments):
                return await self._compute(source, arguments)
            case commands.Tell(decision, overturns=True):
                workflow.logger.warning("late evidence overturns a COMMIT: %s", describe(decision))
                if self._on_overturn:
                    self._on_overturn(decision)
        return None

    async def _branch(self, job: Job) -> None:
        try:
            outcome = messages.read_outcome(
                await self._execute(messages.BRANCH, messages.write_job(job), job.branch_id)
            )
        except Exception as error:
            outcome = Outcome(error=error)
        self._branches.pop(job.branch_id, None)
        self._machine.finish(job.branch_id, outcome)

    async def _perform(self, effect: Effect, key: str) -> Any:
        """Only the key makes a second attempt safe, so an effect that takes none gets only one."""
        call = {
            "function": effect.tool["function"],
            "args": encode(effect.args),
            "kwargs": encode(effect.kwargs),
        }
        message = messages.pack(call | {"key": key}, f"the call of {effect.name}")
        retry = self._effect_retry if effect.tool["takes_key"] else ONCE
        answer = await self._execute(messages.EFFECT, message, effect.name, retry)
        try:
            return decode(_field(answer, "result"))
        except UsageError as error:
            return error

    async def _compute(self, source: Any, arguments: Sequence[Any]) -> Computed:
        name = messages.name_of(source)
        message = messages.pack({"function": name, "arguments": encode(arguments)}, f"the input of {name}")
        return Computed(*decode(_field(await self._execute(messages.GIVEN, message, name), "computed")))

    async def _arbitrate(self, requests: list[str]) -> list[Any]:
        message = messages.pack(requests, "the evidence for one decision")
        answers: list[Any] = await self._execute(messages.ARBITRATE, message, "", _UNTIL_ANSWERED)
        return answers

    async def _send_reports(self) -> None:
        if reports := self._machine.take_reports():
            await self._reports.answer(messages.write_proto(pb.ArbitrateRequest(reports=reports)))

    async def _report(self, requests: list[str]) -> list[None]:
        """It is not retried, because the daemon counts a report each time that it comes."""
        request = self._machine.request()
        for each in requests:
            request.MergeFrom(messages.read_request(each))
        with contextlib.suppress(ActivityError):
            await self._execute(
                messages.REPORT, messages.pack(messages.write_proto(request), "the reports"), ""
            )
        return [None] * len(requests)

    async def _execute(self, kind: str, message: RawValue, summary: str, retry: RetryPolicy = ONCE) -> Any:
        return await self._outbox.execute(kind, message, summary, retry, self._heartbeat)


def _field(answer: dict[str, Any], name: str) -> Any:
    if "error" in answer:
        raise messages.read_error(answer["error"])
    return answer[name]
