"""Keeping the work that a branch hands to a thread pool inside that branch."""

import contextvars
import functools
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from arbiterd.langgraph._branch import current


@functools.cache
def follow_into_thread_pools() -> None:
    """A pool drops its caller's context, so an effect called there would run unseen, in every branch.

    Python has no hook for this. Outside a branch `submit` is as before.
    """
    submit: Callable[..., Future[Any]] = ThreadPoolExecutor.submit

    @functools.wraps(submit)
    def following(
        pool: ThreadPoolExecutor, work: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Future[Any]:
        if current.get() is None:
            return submit(pool, work, *args, **kwargs)
        return submit(pool, contextvars.copy_context().run, work, *args, **kwargs)

    ThreadPoolExecutor.submit = following  # type: ignore[method-assign, assignment]
