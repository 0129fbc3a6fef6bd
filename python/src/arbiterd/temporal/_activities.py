"""The worker's side: the activities that run branches and effects, and that call the daemon."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from google.protobuf.json_format import MessageToDict
from temporalio import activity
from temporalio.common import RawValue

from arbiterd import arbiter_pb2 as pb
from arbiterd._errors import Cancelled, Refused, UsageError
from arbiterd._host import Host, off_loop
from arbiterd._machine.branch import Outcome
from arbiterd._steps.effects import takes_key, with_key
from arbiterd._steps.given import compute
from arbiterd._steps.work import Scope, Work
from arbiterd._transport.settings import Settings
from arbiterd.temporal import _messages as messages
from arbiterd.temporal._values import decode, encode

T = TypeVar("T")

_HEARTBEAT_SECONDS = 0.5


class Activities:
    def __init__(self, settings: Settings, functions: Iterable[Callable[..., Any]]) -> None:
        self._settings = settings
        self._functions: dict[str, Callable[..., Any]] = {}
        for function in functions:
            name = getattr(function, "__qualname__", "<lambda>")
            if not callable(function) or name.endswith("<lambda>"):
                raise UsageError(f"functions holds {function!r}, which is not a function with a name")
            if self._functions.setdefault(name, function) != function:
                raise UsageError(
                    f"functions holds two that are named {name}, and a worker finds each by its name"
                )

    @activity.defn(name=messages.BRANCH)
    async def branch(self, raw: RawValue) -> RawValue:
        """Whatever goes wrong is the branch's outcome, since a retry would be another branch."""
        message, outcome = messages.unpack(raw), Outcome()
        try:
            job = messages.read_job(message, self._find, Scope(identify=self._name))
            outcome = await _run_branch(Work(job), job.task.options.timeout)
            if isinstance(outcome.error, Exception):
                activity.logger.warning("the branch %r failed", job.branch_id, exc_info=outcome.error)
            return messages.write_outcome(outcome, job.branch_id, self._describe_tool)
        except UsageError as error:
            failed = Outcome(evidence=outcome.evidence, error=error)
            return messages.write_outcome(failed, message["branch"], self._describe_tool)

    @activity.defn(name=messages.GIVEN)
    async def given(self, raw: RawValue) -> RawValue:
        message = messages.unpack(raw)
        try:
            function, arguments = self._find(message["function"]), decode(message["arguments"])
            result, ballot, by_model = await _in_thread(lambda _: compute(function, arguments))
            computed = [encode(result), ballot, by_model]
            return messages.pack({"computed": computed}, f"the result of {message['function']}")
        except UsageError as error:
            return messages.pack({"error": messages.write_error(error)}, "an error")

    @activity.defn(name=messages.EFFECT)
    async def effect(self, raw: RawValue) -> RawValue:
        message = messages.unpack(raw)
        tool, args = self._find(message["function"]), decode(message["args"])
        keywords = with_key(tool, args, decode(message["kwargs"]), message["key"])
        running = asyncio.ensure_future(_in_thread(lambda host: host.resolve(tool(*args, **keywords))))
        while not running.done():
            # An effect that has begun is finished, even by a worker that is shutting down.
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([running])
        result = running.result()
        try:
            return messages.pack({"result": encode(result)}, f"the result of {message['function']}")
        except UsageError as error:
            # It has acted, so it must neither be retried nor be taken for a failure.
            return messages.pack({"error": messages.write_error(error)}, "an error")

    @activity.defn(name=messages.ARBITRATE)
    async def arbitrate(self, raw: RawValue) -> RawValue:
        """Makes one call for each request. It raises only if no daemon answers, and is then retried."""
        answers = await _in_thread(lambda _: [self._answer(each) for each in messages.unpack(raw)])
        try:
            return messages.pack(answers, "the daemon's decision")
        except UsageError as error:
            return messages.pack([{"error": messages.write_error(error)}] * len(answers), "an error")

    @activity.defn(name=messages.REPORT)
    async def report(self, raw: RawValue) -> RawValue:
        await _in_thread(lambda _: self._settings.connection.report(self._request(messages.unpack(raw))))
        return messages.pack(None, "nothing")

    def _answer(self, written: str) -> dict[str, Any]:
        try:
            return {"response": MessageToDict(self._settings.connection.arbitrate(self._request(written)))}
        except Refused as error:
            return {"error": messages.write_error(error)}

    def _request(self, written: str) -> pb.ArbitrateRequest:
        request = messages.read_request(written)
        request.policy.CopyFrom(self._settings.policy)
        request.workflow = request.workflow or self._settings.workflow
        return request

    def _find(self, name: str) -> Callable[..., Any]:
        if name not in self._functions:
            raise UsageError(f"the worker has not registered {name}: add it to the functions of its Plugin")
        return self._functions[name]

    def _name(self, tool: Any) -> str:
        """A method of another object has the same name, and would act on another account."""
        name = getattr(tool, "__qualname__", type(tool).__name__)
        if self._find(name) != tool:
            raise UsageError(
                f"the effect {name} is not the one that the worker has registered under that name"
            )
        return name

    def _describe_tool(self, tool: Any) -> dict[str, Any]:
        return {"function": self._name(tool), "takes_key": takes_key(tool)}


async def _run_branch(work: Work, timeout: float | None) -> Outcome:
    try:
        return await asyncio.wait_for(_in_thread(work.run), timeout)
    except TimeoutError:
        return work.stop(TimeoutError(f"the branch took more than {timeout:g} s"))
    except asyncio.CancelledError:
        return work.stop(Cancelled())


async def _in_thread(work: Callable[[Host], T]) -> T:
    """Meanwhile it sends heartbeats. They show that the worker lives, and they fetch a cancellation."""

    async def beat() -> None:
        while True:
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            activity.heartbeat()

    beating = asyncio.create_task(beat())
    try:
        return await off_loop(work)
    finally:
        beating.cancel()
