"""The handle through which a branch reaches the world."""

import functools
import inspect
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any, ParamSpec, TypeVar, cast

from arbiterd._canonical import call_key
from arbiterd._errors import UsageError
from arbiterd._memo import Answer
from arbiterd._options import StepOptions
from arbiterd._responses import response_id
from arbiterd._trace import Effect, Trace
from arbiterd._values import result_digest

P = ParamSpec("P")
T = TypeVar("T")


class Recorder:
    """Gathers one branch's evidence. Once the branch is cancelled, every use raises `Cancelled`."""

    def __init__(
        self,
        trace: Trace,
        store: MutableMapping[str, Any],
        options: StepOptions,
        effects_seen: dict[Any, int],
    ) -> None:
        self.store = store
        """The run's store as this branch sees it. Reads return copies, so assign to write."""
        self._trace = trace
        self._options = options
        self._effects_seen = effects_seen

    def sample(self, response: T) -> T:
        """Notes a model's response and returns it. A string is taken as the response's id."""
        with self._trace.open():
            self._trace.response_ids.append(response if isinstance(response, str) else response_id(response))
        return response

    def call(self, tool: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Calls a read-only tool, and records the observation."""
        key, source = self._question(tool, args, kwargs)
        return cast(T, self._trace.observe(key, source, lambda: self._answer(tool(*args, **kwargs))))

    async def acall(self, tool: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Like `call`, for an async tool."""

        async def ask() -> Answer:
            return self._answer(await tool(*args, **kwargs))

        return cast(T, await self._trace.aobserve(*self._question(tool, args, kwargs), ask))

    def effect(self, tool: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> None:
        """Proposes a call. It is part of the branch's vote, and the winner's runs once, after COMMIT."""
        if isinstance(tool, functools.partial) or _name(tool) == "<lambda>":
            raise UsageError("a lambda or partial hides its arguments from the vote: use effect(tool, *args)")
        # Two functions of one name, such as one method of two accounts, are different effects.
        identity = self._effects_seen.setdefault(tool, id(tool))

        def spell() -> str:
            return (
                f"{identity}:{call_key(_name(tool), _arguments(tool, args, kwargs), self._options.unvoted)}"
            )

        effect = Effect(_name(tool), spell, functools.partial(tool, *args, **kwargs))
        with self._trace.open():
            self._trace.effects.append(effect)

    def _question(self, tool: Callable[..., Any], args: Any, kwargs: Any) -> tuple[str, Any]:
        self._trace.keep_alive(args, kwargs)
        return call_key(_name(tool), _arguments(tool, args, kwargs)), tool if self._options.memoize else None

    def _answer(self, result: object) -> Answer:
        if inspect.iscoroutine(result):
            result.close()
            raise UsageError("the tool is async: use `await recorder.acall(...)`")
        return Answer(result, result_digest(result, self._options.mask))


def _name(tool: Callable[..., Any]) -> str:
    return getattr(tool, "__name__", type(tool).__name__)


def _arguments(tool: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
    """Arguments by name, however they were passed."""
    try:
        bound = inspect.signature(tool).bind(*args, **kwargs)
    except ValueError:  # Some built-in functions have no signature.
        return [args, kwargs]
    bound.apply_defaults()
    return bound.arguments
