"""Scheduling activities within Temporal's limits, however wide a run is."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy

from arbiterd.temporal._messages import unpack

ONCE = RetryPolicy(maximum_attempts=1)

# Temporal refuses more than 2,000 pending activities, and more than 4 MiB from one workflow task.
_MOST_PENDING_OF_A_KIND = 500
_BYTES_BETWEEN_PAUSES = 3_000_000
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
        self._bytes = 0

    async def execute(
        self, kind: str, message: RawValue, summary: str, retry: RetryPolicy, heartbeat: float
    ) -> Any:
        async with self._places[kind]:
            await self._make_room(len(message.payload.data) + _BYTES_OF_A_COMMAND)
            result = await workflow.execute_activity(
                kind,
                message,
                result_type=RawValue,
                summary=summary[:200],
                retry_policy=retry,
                start_to_close_timeout=_NO_LIMIT,
                heartbeat_timeout=timedelta(seconds=heartbeat),
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            )
        return unpack(result)

    async def _make_room(self, size: int) -> None:
        async with self._turn:
            if self._bytes + size > _BYTES_BETWEEN_PAUSES:
                await workflow.sleep(0.001)  # A timer ends the workflow task.
                self._bytes = 0
            self._bytes += size


class Batches:
    """Sends the items of steps that run side by side in one activity, since each costs six events."""

    def __init__(self, send: Callable[[list[str]], Awaitable[list[Any]]]) -> None:
        self._send = send
        self._waiting: deque[tuple[str, asyncio.Future[Any]]] = deque()
        self._sending: asyncio.Task[None] | None = None

    async def answer(self, item: str) -> Any:
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append((item, answer))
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
