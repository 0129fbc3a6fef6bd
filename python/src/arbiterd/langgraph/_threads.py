"""Who started a thread. It gets none of its starter's context, so nothing else says whose work it does."""

import functools
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

has_context = ContextVar("arbiterd_has_context", default=False)
"""True in the program's own context and in each copy of it, as in a task of asyncio or in `to_thread`."""
has_context.set(True)


def on_start(tell: Callable[[threading.Thread], None]) -> None:
    """From now on, `tell` is called for each new thread, in the context of the code that starts it.

    Python 3.11 has no audit event or other hook for that.
    """
    start = threading.Thread.start

    @functools.wraps(start)
    def tell_and_start(thread: threading.Thread) -> None:
        tell(thread)
        start(thread)

    threading.Thread.start = tell_and_start  # type: ignore[method-assign, assignment]


def pool_of(thread: threading.Thread) -> ThreadPoolExecutor | None:
    """The pool whose worker this is, while that pool can still be given work."""
    match getattr(thread, "_args", None):
        case (weakref.ref() as reference, *_) if isinstance(pool := reference(), ThreadPoolExecutor):
            return pool
    return None


def founds_a_pool(new: threading.Thread) -> bool:
    """Whether this is a pool's first worker. An event loop's pool serves everyone, whoever used it first."""
    is_first = all(pool_of(each) is not pool_of(new) for each in threading.enumerate())
    return is_first and not new.name.startswith("asyncio_")
