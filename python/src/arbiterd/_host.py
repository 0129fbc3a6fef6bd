"""Where user code runs.

The client's logic blocks, and is written once. For an asyncio caller it runs on a thread of its own,
and hands every coroutine back to the caller's loop.
"""

import asyncio
import contextlib
import contextvars
import inspect
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from arbiterd._errors import Cancelled

T = TypeVar("T")

_THREAD_NAME = "arbiterd"
_EXIT_SECONDS = 2


class Signal:
    """Fires once, from any thread."""

    def __init__(self) -> None:
        self._future: Future[None] = Future()

    def fire(self) -> None:
        self._future.cancel()

    def check(self) -> None:
        if self._future.cancelled():
            raise Cancelled

    def then(self, callback: Callable[[], object]) -> None:
        self._future.add_done_callback(lambda _: callback())


class Host:
    """One call into the client, from a thread or from the event loop `loop`."""

    def __init__(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        self.loop = loop
        self.abandoned = Signal()

    def resolve(self, result: Any, stop: Signal | None = None) -> Any:
        """Waits for the result of user code if it is awaitable. `stop` cancels it."""
        if not inspect.isawaitable(result):
            return result
        waiting = _until(result, stop or Signal())
        if self.loop:
            return asyncio.run_coroutine_threadsafe(waiting, self.loop).result()
        # The calling thread may be running a loop already, as in a notebook.
        return spawn(lambda: asyncio.run(waiting)).result()


def spawn(work: Callable[[], T]) -> Future[T]:
    """Runs `work` in the caller's context, on a thread that holds up the exit only for a moment."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=(run,), name=_THREAD_NAME, daemon=True).start()
    return future


def join_threads() -> None:
    """Gives the threads of `spawn` a moment to end."""
    deadline = time.monotonic() + _EXIT_SECONDS
    for thread in threading.enumerate():
        if thread.name == _THREAD_NAME and thread.is_alive():
            thread.join(max(deadline - time.monotonic(), 0))


async def off_loop(work: Callable[[Host], T]) -> T:
    host = Host(asyncio.get_running_loop())
    try:
        return await asyncio.wrap_future(spawn(lambda: work(host)))
    except asyncio.CancelledError:
        host.abandoned.fire()
        raise


async def _until(awaitable: Awaitable[T], stop: Signal) -> T:
    task = asyncio.ensure_future(awaitable)

    def cancel() -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            task.get_loop().call_soon_threadsafe(task.cancel)

    stop.then(cancel)
    return await task
