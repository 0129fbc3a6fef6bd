"""Model calls inside a branch: each is a fresh sample, and its id is noted."""

import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from langchain_core.caches import BaseCache
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from arbiterd._responses import tool_calls
from arbiterd.langgraph._branch import Branch, current


class Listener(BaseCallbackHandler):
    run_inline = True

    def __init__(self, branch: Branch) -> None:
        self._branch = branch

    def on_llm_start(self, *_: Any, **__: Any) -> None:
        self._branch.trace.stop.check()

    def on_chat_model_start(self, *_: Any, **__: Any) -> None:
        self.on_llm_start()

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        recorder = self._branch.recorder
        for generations in response.generations:
            for generation in generations:
                message = getattr(generation, "message", None)
                recorder.sample(message)
                turn = len(self._branch.trace.response_ids)
                self._branch.turns.update({call.id: (turn, i) for i, call in enumerate(tool_calls(message))})


listener: ContextVar[Listener | None] = ContextVar("arbiterd_listener", default=None)
register_configure_hook(listener, inheritable=True)


def bypass_caches() -> None:
    """Makes every LangChain model cache miss, and keep nothing, inside a branch.

    A model's own cache cannot be reached from outside, so the classes are wrapped, once each.
    """
    for cache in _descendants(BaseCache):
        for name, wrap in (("lookup", _skip), ("update", _skip), ("alookup", _askip), ("aupdate", _askip)):
            method = getattr(cache, name)
            if not hasattr(method, "skipped_in_branches"):
                wrapped = functools.wraps(method)(wrap(method))
                vars(wrapped)["skipped_in_branches"] = True
                setattr(cache, name, wrapped)


def _skip(method: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: None if current.get() else method(*args, **kwargs)


def _askip(method: Callable[..., Any]) -> Callable[..., Any]:
    async def skip(*args: Any, **kwargs: Any) -> Any:
        return None if current.get() else await method(*args, **kwargs)

    return skip


def _descendants(base: type) -> Iterator[type]:
    for child in base.__subclasses__():
        yield child
        yield from _descendants(child)
