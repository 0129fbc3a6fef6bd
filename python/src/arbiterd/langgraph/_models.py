"""Model calls inside a branch: each is a fresh sample, and its id is noted."""

import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from langchain_core.caches import BaseCache
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from arbiterd.langgraph._branch import Branch, current


class Listener(BaseCallbackHandler):
    run_inline = True

    def __init__(self, branch: Branch) -> None:
        self._branch = branch

    def on_llm_start(self, serialized: Any, prompts: Any, **_: Any) -> None:
        with self._branch.trace.open():
            self._branch.trace.meter.add(1, 0)
            self._branch.note_prompt(prompts)

    def on_chat_model_start(self, serialized: Any, messages: Any, **_: Any) -> None:
        self.on_llm_start(serialized, messages)

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        self._branch.note_response(response, counted=True)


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


def sampling() -> bool:
    """Whether a model call made here must be a fresh sample. Shadow mode's first branch keeps its cache."""
    branch = current.get()
    return branch is not None and not branch.trace.live


def _skip(method: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: None if sampling() else method(*args, **kwargs)


def _askip(method: Callable[..., Any]) -> Callable[..., Any]:
    async def skip(*args: Any, **kwargs: Any) -> Any:
        return None if sampling() else await method(*args, **kwargs)

    return skip


def _descendants(base: type) -> Iterator[type]:
    children: list[type] = base.__subclasses__()
    for child in children:
        yield child
        yield from _descendants(child)
