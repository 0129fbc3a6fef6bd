"""The handle through which a branch reaches the world."""

import asyncio
import contextlib
import functools
import inspect
import itertools
from collections import deque
from collections.abc import Awaitable, Callable, Collection, MutableMapping
from concurrent import futures
from typing import Any, ParamSpec, TypeVar, cast

from arbiterd._canonical import call_key, canonical, private_copy
from arbiterd._errors import Ungateable, UsageError
from arbiterd._host import Host
from arbiterd._machine.branch import Effect, Job
from arbiterd._steps.effects import with_key
from arbiterd._steps.observation import Observation
from arbiterd._steps.trace import Action, Trace
from arbiterd._target import Target

P = ParamSpec("P")
T = TypeVar("T")


class Recorder:
    """Gathers one branch's evidence. Once the branch is cancelled, every use raises `Cancelled`."""

    def __init__(
        self, job: Job, trace: Trace, store: MutableMapping[str, Any] | None, identify: Callable[[Any], str]
    ) -> None:
        self.index = job.index
        """Which of its step's branches this is, counted from 0. Replacements go on counting."""
        self.from_state: Any = private_copy(job.from_state)
        """The state that a repair says to fork from, as it was named to `forked_from`. Usually None."""
        self._job, self._trace, self._store, self._identify = job, trace, store, identify
        self._options = job.task.options

    @property
    def store(self) -> MutableMapping[str, Any]:
        """The run's store as this branch sees it. Reads return copies, so assign to write."""
        if self._store is None:
            self._trace.refuse(UsageError("a store lives in one process, so this run has none: use a tool"))
        return self._store

    def forked_from(self, state: object, parent: object = None) -> None:
        """Reports the state that this branch starts from, as a checkpoint's id or as data.

        `parent` is the state before that one. To report more of the tree, call it for the older states first.
        """
        with self._trace.unobtrusive(), self._trace.open():
            if state is None:
                self._trace.refuse(UsageError("forked_from needs a state, and got None"))
            canonical([state, parent])  # It raises for what cannot be compared.
            self._trace.forks.append(private_copy((state, parent)))

    def sample(self, response: T) -> T:
        """Notes a model's response and returns it. A string is taken as the response's id.

        A response that was cut off, filtered or refused costs the branch its vote.
        """
        self._trace.sample(response)
        return response

    def call(self, tool: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Calls a read-only tool, and records the observation."""
        seen = self._observe(tool, args, kwargs)
        with seen.calling() as earlier:
            futures.wait(earlier, self._trace.memo.patience)
            return cast(T, seen.reuse(known) if (known := seen.known()) else seen.take(tool(*args, **kwargs)))

    async def acall(self, tool: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Like `call`, for an async tool."""
        seen = self._observe(tool, args, kwargs)
        with seen.calling() as earlier:
            if earlier:
                await asyncio.wait([asyncio.wrap_future(earlier[0])], timeout=self._trace.memo.patience)
            known = seen.known()
            return cast(T, seen.reuse(known) if known else seen.take(await tool(*args, **kwargs)))

    def effect(self, tool: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> None:
        """Proposes a call. It is part of the branch's vote, and the winner's runs once, after COMMIT.

        Only further effects may follow it: a read would see a world in which it has not happened. If `tool`
        has a parameter `idempotency_key` and the run has an id, it is given the key of this effect.
        """
        if isinstance(tool, functools.partial) or _name(tool) == "<lambda>":
            raise UsageError("a lambda or partial hides its arguments from the vote: use effect(tool, *args)")
        keyed = with_key(tool, args, kwargs, self._job.key_prefix)
        arguments = _arguments(tool, args, keyed, without=keyed.keys() - kwargs)
        action = Action(
            call_key(_name(tool), arguments, self._options.unvoted), self._identify(tool), arguments
        )
        with self._trace.open():
            self._trace.effects.append(Effect(_name(tool), "", tool, args, kwargs))
            self._trace.actions.append(action)

    def target(self, target: Target) -> None:
        """Reports whom or what the branch would act on. One that is not vouched holds a winner back."""
        with self._trace.open():
            self._trace.targets.append(target)

    def _observe(self, tool: Callable[..., Any], args: Any, kwargs: Any) -> Observation:
        key = name = _name(tool)
        with self._trace.unobtrusive():
            if self._trace.effects:
                effect = self._trace.effects[0].name
                message = (
                    f"{name} was called after {effect} was proposed, and would not see what {effect} does, "
                    f"which runs only after COMMIT. Split the step: call {name} in a later one."
                )
                self._trace.refuse(Ungateable(message))
            self._trace.kept_alive.append((args, kwargs))
            key = call_key(name, _arguments(tool, args, kwargs))
        return Observation(self._job, self._trace, tool, key)


class LiveRecorder(Recorder):
    """The recorder of shadow mode's first branch, whose calls happen when it makes them."""

    def __init__(self, *arguments: Any, host: Host) -> None:
        super().__init__(*arguments)
        self.effect_results: list[Any] = []
        self._host, self._places = host, itertools.count()
        self._waiting: deque[Callable[[], object]] = deque()

    async def acall(self, tool: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs) -> T:
        if self._waiting:
            await asyncio.to_thread(self.finish_effects)
        return await super().acall(tool, *args, **kwargs)

    def effect(self, tool: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> None:
        with self._trace.unobtrusive():
            super().effect(tool, *args, **kwargs)
        prefix, place = self._job.key_prefix, next(self._places)
        call = functools.partial(tool, *args, **with_key(tool, args, kwargs, prefix and f"{prefix}{place}"))
        if self._waiting:
            self._waiting.append(call)
            return
        result = call()
        if inspect.isawaitable(result) and _on_event_loop():
            # This method cannot await, so the effect runs at the next `acall` or at the branch's end.
            self._waiting.append(lambda: result)
        else:
            self.effect_results.append(self._host.resolve(result))

    def finish_effects(self) -> None:
        waiting, self._waiting = self._waiting, deque()
        for run in waiting:
            self.effect_results.append(self._host.resolve(run()))


def _on_event_loop() -> bool:
    with contextlib.suppress(RuntimeError):
        return asyncio.get_running_loop().is_running()
    return False


def _name(tool: Callable[..., Any]) -> str:
    return getattr(tool, "__name__", type(tool).__name__)


def _arguments(
    tool: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], without: Collection[str] = ()
) -> object:
    """Arguments by name, however they were passed."""
    try:
        bound = inspect.signature(tool).bind(*args, **kwargs)
    except ValueError:  # Some built-in functions have no signature.
        return [args, kwargs]
    bound.apply_defaults()
    return {name: value for name, value in bound.arguments.items() if name not in without}
