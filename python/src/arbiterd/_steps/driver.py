"""Driving the machine in this process, with a thread for each branch."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator, MutableMapping
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

from arbiterd import arbiter_pb2 as pb
from arbiterd._decision import describe
from arbiterd._errors import ArbiterError
from arbiterd._host import Host, spawn
from arbiterd._machine import commands
from arbiterd._machine.branch import Job, Outcome
from arbiterd._machine.commands import Command, Course, Program
from arbiterd._machine.machine import Machine
from arbiterd._steps.effects import with_key
from arbiterd._steps.given import compute
from arbiterd._steps.store import RunStore
from arbiterd._steps.work import Work
from arbiterd._transport.connection import log
from arbiterd._transport.settings import Settings, notify

T = TypeVar("T")


class _Running(NamedTuple):
    work: Work
    deadline: float
    thread: Future[None]


class Driver:
    """Any thread may drive a program. One lock guards the machine, and is not held over I/O or user code."""

    def __init__(
        self,
        settings: Settings,
        run_id: str = "",
        *,
        store: MutableMapping[str, Any] | None = None,
        max_calls: int | None = None,
        on_overturn: Callable[[pb.Decision], None] | None = None,
    ) -> None:
        shadow = settings.shadow
        self.machine = Machine(settings.policy, settings.workflow, run_id, max_calls=max_calls, shadow=shadow)
        self.store = RunStore({} if store is None else store, self.machine.tick, self.machine.baselines)
        self._settings, self._on_overturn = settings, on_overturn
        self._lock = threading.Lock()
        self._running: dict[str, _Running] = {}
        self._heard = True

    def drive(self, program: Program[T], host: Host) -> T:
        """Runs a program to its end, and then sends the reports that are due."""
        course = Course(program)
        try:
            with self._lock:
                for command in course:
                    try:
                        course.reply = self._carry_out(command, host)
                    except BaseException as error:
                        course.error = error
            return course.result
        finally:
            self._report()

    def _carry_out(self, command: Command, host: Host) -> Any:
        match command:
            case commands.Launch(job):
                return self._launch(job, host)
            case commands.Cancel(branch_ids):
                return {each: self._stop(each) for each in branch_ids if each in self._running}
            case commands.Wait(watchers):
                return self._wait(watchers, host)
            case commands.Detach(program):
                return spawn(lambda: self.drive(program, Host()))
        with self._unlocked():
            return self._block_on(command, host)

    def _block_on(self, command: Command, host: Host) -> Any:
        match command:
            case commands.Ask(request):
                return self._ask(request, host)
            case commands.Perform(effect, key):
                keywords = with_key(effect.tool, effect.args, effect.kwargs, key)
                return host.resolve(effect.tool(*effect.args, **keywords))
            case commands.Compute(source, arguments):
                return compute(source, arguments, shadow=self._settings.shadow)
            case commands.RunLive(job):
                return Work(job, live=True).run_live(host)
            case commands.Write(step, writes, unvoted):
                self.store.apply(step, writes, unvoted)
            case commands.Restore(keys, scope):
                self.store.restore(keys)
                if scope:
                    scope.snapshot = {}
            case commands.Tell(decision, overturns=False):
                self._settings.report(decision)
            case commands.Tell(decision):
                log.warning("late evidence overturns a COMMIT: %s", describe(decision))
                if self._on_overturn:
                    notify(self._on_overturn, decision)
        return None

    def _ask(self, request: pb.ArbitrateRequest, host: Host) -> pb.ArbitrateResponse:
        try:
            response = self._settings.connection.arbitrate(request)
        except ArbiterError:
            self._heard = False
            raise
        self._heard = True
        host.abandoned.check()
        return response

    def _launch(self, job: Job, host: Host) -> None:
        """Even for a caller that has left: the branch is enrolled, and another step may wait for it."""
        work, timeout = Work(job), job.task.options.timeout

        def run() -> None:
            outcome = work.run(host)
            with self._lock:
                self._expire()
                late = self._running.pop(job.branch_id, None) is None
                self.machine.finish(job.branch_id, outcome)
            if late:
                self._report()

        deadline = time.monotonic() + (timeout or math.inf)
        self._running[job.branch_id] = _Running(work, deadline, spawn(run))

    def _stop(self, branch_id: str, error: BaseException | None = None) -> Outcome:
        running = self._running.pop(branch_id)
        self._settings.stragglers.add(running.thread)
        running.thread.add_done_callback(self._settings.stragglers.discard)
        return running.work.stop(error)

    def _wait(self, watchers: list[Callable[[], object]], host: Host) -> None:
        """Meanwhile it times branches out."""
        woken = threading.Event()
        watchers.append(woken.set)
        host.abandoned.then(woken.set)
        while not woken.is_set():
            due = min((each.deadline for each in self._running.values()), default=math.inf)
            with self._unlocked():
                woken.wait(min(due - time.monotonic(), threading.TIMEOUT_MAX))
            self._expire()
        host.abandoned.check()

    def _expire(self) -> None:
        now = time.monotonic()
        for branch_id in [name for name, each in self._running.items() if each.deadline <= now]:
            timeout = TimeoutError(f"branch {branch_id!r} ran out of time")
            self.machine.stop(branch_id, self._stop(branch_id, timeout))

    def _report(self) -> None:
        with self._lock:
            # A daemon that has just failed to answer is not waited for again. The reports stay due.
            reports = self.machine.take_reports() if self._heard else []
        if reports:
            request = self.machine.request()
            request.reports.extend(reports)
            self._settings.connection.report(request)

    @contextlib.contextmanager
    def _unlocked(self) -> Iterator[None]:
        self._lock.release()
        try:
            yield
        finally:
            self._lock.acquire()
