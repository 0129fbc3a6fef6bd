"""The worker's side: the activities that run branches and effects, and that call the daemon."""

import asyncio
import base64
import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

from google.protobuf.json_format import MessageToDict
from temporalio import activity
from temporalio.common import RawValue

from arbiterd import arbiter_pb2 as pb
from arbiterd._errors import Cancelled, Refused, UsageError
from arbiterd._host import Host, off_loop
from arbiterd._steps.effects import with_key
from arbiterd._steps.given import compute
from arbiterd._steps.work import Work
from arbiterd._transport.settings import Settings
from arbiterd.temporal import _messages as messages
from arbiterd.temporal._functions import Functions
from arbiterd.temporal._values import decode, encode

T = TypeVar("T")

_HEARTBEAT_SECONDS = 0.5


class Activities:
    def __init__(self, settings: Settings, functions: Functions) -> None:
        self._settings, self._functions = settings, functions

    @activity.defn(name=messages.BRANCH)
    async def branch(self, raw: RawValue) -> RawValue:
        """A branch that fails or is stopped still returns its evidence."""
        job = messages.read_job(messages.unpack(raw), self._functions)
        work, timeout = Work(job), job.task.options.timeout
        try:
            outcome = await asyncio.wait_for(_in_thread(work.run), timeout)
        except TimeoutError:
            outcome = work.stop(TimeoutError(f"the branch took more than {timeout:g} s"))
        except asyncio.CancelledError:
            outcome = work.stop(Cancelled())
        if isinstance(outcome.error, Exception):
            activity.logger.warning("the branch %r failed", job.branch_id, exc_info=outcome.error)
        return messages.write_outcome(outcome, job.branch_id)

    @activity.defn(name=messages.GIVEN)
    async def given(self, raw: RawValue) -> RawValue:
        message = messages.unpack(raw)
        function, arguments = self._functions.read(message["function"]), decode(message["arguments"])
        computed = await _to_the_end(lambda _: compute(function, arguments))
        return messages.pack(encode(list(computed)), "the value of a given step")

    @activity.defn(name=messages.EFFECT)
    async def effect(self, raw: RawValue) -> RawValue:
        message = messages.unpack(raw)
        tool, args = self._functions.find(message["function"]), decode(message["args"])
        keywords = with_key(tool, args, decode(message["kwargs"]), message["key"])
        result = await _to_the_end(lambda host: host.resolve(tool(*args, **keywords)))
        try:
            return messages.pack({"result": encode(result)}, f"the result of {message['function']}")
        except UsageError as error:
            # It has acted, so it must neither be retried nor be taken for a failure.
            return messages.pack({"unsent": str(error)}, "an error")

    @activity.defn(name=messages.ARBITRATE)
    async def arbitrate(self, raw: RawValue) -> RawValue:
        """Makes one call for each request. If no daemon answers it raises, and is retried."""
        answers = await _in_thread(lambda _: [self._answer(each) for each in messages.unpack(raw)])
        return messages.pack(answers, "the daemon's decision")

    @activity.defn(name=messages.REPORT)
    async def report(self, raw: RawValue) -> RawValue:
        requests = messages.unpack(raw)
        await _in_thread(lambda _: self._settings.connection.report(self._request(*requests)))
        return messages.pack([None] * len(requests), "nothing")

    def _answer(self, written: str) -> dict[str, Any]:
        try:
            return {"response": MessageToDict(self._settings.connection.arbitrate(self._request(written)))}
        except Refused as error:
            return {"refused": str(error)}

    def _request(self, *parts: str) -> pb.ArbitrateRequest:
        request = pb.ArbitrateRequest.FromString(b"".join(map(base64.b64decode, parts)))
        request.policy.CopyFrom(self._settings.policy)
        request.workflow = request.workflow or self._settings.workflow
        return request


async def _to_the_end(work: Callable[[Host], T]) -> T:
    """Work that may act on the world is finished, even by a worker that is shutting down."""
    running = asyncio.create_task(_in_thread(work))
    while not running.done():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.wait([running])
    return running.result()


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
