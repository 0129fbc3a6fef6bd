"""Keeping gRPC idle while the process forks or exits.

gRPC prepares for a fork only if no thread is using it. Otherwise the child can hang, and both can crash.
At exit Python kills the threads that are left, which aborts the process if one of them is inside gRPC.
"""

import atexit
import contextlib
import os
import threading
from collections.abc import Iterator

from arbiterd._errors import Unreachable
from arbiterd._host import join_threads

_PATIENCE_SECONDS = 2


class _Guard:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._calls = self._forks = 0
        self._used = self._spoiled = self._exiting = False

    @contextlib.contextmanager
    def call(self) -> Iterator[None]:
        """Waits out a fork, and makes the next fork wait for this call."""
        with self._changed:
            if self._spoiled:
                raise Unreachable(
                    "this process was forked from one that was using gRPC, and cannot use it: start it with "
                    "multiprocessing's spawn method, or fork before the Arbiter's first use"
                )
            if self._exiting and threading.current_thread() is not threading.main_thread():
                raise Unreachable("the process is exiting")
            self._changed.wait_for(lambda: not self._forks)
            self._used = True
            self._calls += 1
        try:
            yield
        finally:
            with self._changed:
                self._calls -= 1
                self._changed.notify_all()

    def before_exit(self) -> None:
        join_threads()
        with self._changed:
            self._exiting = True
            self._changed.wait_for(lambda: not self._calls, _PATIENCE_SECONDS)

    def before_fork(self) -> None:
        self._changed.acquire()
        self._forks += 1
        self._changed.wait_for(lambda: not self._calls, _PATIENCE_SECONDS)

    def in_parent(self) -> None:
        self._forks -= 1
        self._changed.notify_all()
        self._changed.release()

    def in_child(self) -> None:
        switched_off = os.environ.get("GRPC_ENABLE_FORK_SUPPORT", "").lower() in ("0", "false", "no")
        self._spoiled |= bool(self._calls) or (self._used and switched_off)
        self._changed, self._calls, self._forks = threading.Condition(), 0, 0


guard = _Guard()
atexit.register(guard.before_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=guard.before_fork, after_in_parent=guard.in_parent, after_in_child=guard.in_child
    )
