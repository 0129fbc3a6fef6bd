"""Scheduling activities within Temporal's limits, however wide a run is."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any

from google.protobuf.message import Message
from temporalio import exceptions, workflow
from temporalio.common import RawValue, RetryPolicy

from arbiterd._errors import UsageError
from arbiterd.temporal._messages import pack, unpack, write_proto

ONCE = RetryPolicy(maximum_attempts=1)

# Temporal refuses more than 2,000 pending activities, and more than 4 MiB from one workflow task.
_MOST_PENDING_OF_A_KIND = 500
_BYTES_OF_A_WORKFLOW_TASK = 3_000_000
_BYTES_OF_A_COMMAND = 500
_BYTES_OF_A_BATCH = 200_000
# Temporal demands a limit. Heartbeats are what shows that a worker has died.
_NO_LIMIT = timedelta(days=365)


class Outbox:
    """The activities of one workflow."""

    def __init__(self) -> None:
        self._places: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(_MOST_PENDING_OF_A_KIND)
        )
        self._turn = asyncio.Lock()
        self._task_time = self._bytes = 0

    async def execute(
        self, kind: str, message: Any, subject: str = "", *, retry: RetryPolicy = ONCE, heartbeat: float
    ) -> Any:
        raw = pack(message, f"the input of {subject or kind!r}")
        async with self._places[kind]:
            await self._make_room(len(raw.payload.data) + _BYTES_OF_A_COMMAND)
            try:
                result = await workflow.execute_activity(
                    kind,
                    raw,
                    result_type=RawValue,
                    summary=subject[:200],
                    retry_policy=retry,
                    start_to_close_timeout=_NO_LIMIT,
                    heartbeat_timeout=timedelta(seconds=heartbeat),
                    cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
                )
            except exceptions.ActivityError as error:
                cause = error.cause or error
                raise _explained(cause, heartbeat, retry) from cause.__cause__
        return unpack(result)

    async def _make_room(self, size: int) -> None:
        """The workflow's clock stands still during a workflow task, and a timer ends that task."""
        async with self._turn:
            if self._task_time == workflow.time_ns() and self._bytes + size > _BYTES_OF_A_WORKFLOW_TASK:
                await workflow.sleep(0.001)
            if self._task_time != workflow.time_ns():
                self._task_time, self._bytes = workflow.time_ns(), 0
            self._bytes += size


def _explained(cause: BaseException, heartbeat: float, retry: RetryPolicy) -> BaseException:
    if isinstance(cause, exceptions.TimeoutError):
        why = f"its worker was silent for {heartbeat:g} s, and may have died"
        if retry is ONCE:
            why += ". It is not tried again, because only an effect with an idempotency_key may run twice"
        return exceptions.ApplicationError(why, type="WorkerLost")
    if isinstance(cause, exceptions.ApplicationError) and cause.type == "UsageError":
        return UsageError(cause.message)
    return cause


class Batches:
    """Sends the items of steps that run side by side in one activity, since each costs six events."""

    def __init__(self, send: Callable[[list[str]], Awaitable[list[Any]]]) -> None:
        self._send = send
        self._waiting: deque[tuple[str, asyncio.Future[Any]]] = deque()
        self._sending: asyncio.Task[None] | None = None

    async def answer(self, item: Message) -> Any:
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append((write_proto(item), answer))
        if not self._sending or self._sending.done():
            self._sending = asyncio.create_task(self._send_all())
        return await answer

    async def _send_all(self) -> None:
        while self._waiting:
            # Conditions are checked last, when every other step has had its turn to add an item.
            await workflow.wait_condition(lambda: True)
            items, futures = zip(*self._take_batch(), strict=True)
            try:
                answers = await self._send(list(items))
            except Exception as error:
                answers = [error] * len(items)
            for future, answer in zip(futures, answers, strict=True):
                if not future.done():
                    settle = future.set_exception if isinstance(answer, Exception) else future.set_result
                    settle(answer)

    def _take_batch(self) -> list[tuple[str, asyncio.Future[Any]]]:
        batch = [self._waiting.popleft()]
        size = len(batch[0][0])
        while self._waiting and (size := size + len(self._waiting[0][0])) <= _BYTES_OF_A_BATCH:
            batch.append(self._waiting.popleft())
        return batch
