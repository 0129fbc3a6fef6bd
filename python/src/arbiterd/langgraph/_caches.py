"""Drawing fresh samples from a model that has a cache.

The hits of one entry count as one sample, so a vote that only gets hits can never commit.
"""

import contextlib
import threading
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.caches import BaseCache
from langchain_core.globals import get_llm_cache, set_llm_cache
from langchain_core.messages import BaseMessage

from arbiterd.langgraph._runs import here

_MARK = "arbiterd_sample"
_lock = threading.Lock()
_marked: dict[uuid.UUID, Sequence[BaseMessage]] = {}


def sampling() -> bool:
    """Whether a model call made here must be a fresh sample. Shadow mode's first branch keeps its cache."""
    branch = here().branch
    return branch is not None and not branch.trace.live


class _OutsideBranches(BaseCache):
    def __init__(self, cache: BaseCache) -> None:
        self.cache, self.branches = cache, 0

    def lookup(self, prompt: str, llm_string: str) -> Any:
        return None if sampling() else self.cache.lookup(prompt, llm_string)

    async def alookup(self, prompt: str, llm_string: str) -> Any:
        return None if sampling() else await self.cache.alookup(prompt, llm_string)

    def update(self, prompt: str, llm_string: str, return_val: Any) -> None:
        if not sampling():
            self.cache.update(prompt, llm_string, return_val)

    async def aupdate(self, prompt: str, llm_string: str, return_val: Any) -> None:
        if not sampling():
            await self.cache.aupdate(prompt, llm_string, return_val)

    def clear(self, **options: Any) -> None:
        self.cache.clear(**options)


@contextlib.contextmanager
def global_cache_skipped() -> Iterator[None]:
    """While any branch runs, LangChain's global cache serves only the rest of the program."""
    with _lock:
        if (cache := get_llm_cache()) is not None:
            cache = cache if isinstance(cache, _OutsideBranches) else _OutsideBranches(cache)
            cache.branches += 1
            set_llm_cache(cache)
    try:
        yield
    finally:
        if cache is not None:
            with _lock:
                cache.branches -= 1
                if not cache.branches and get_llm_cache() is cache:
                    set_llm_cache(cache.cache)


def mark(run_id: uuid.UUID, prompt: Sequence[BaseMessage]) -> None:
    """Makes a prompt miss a model's own cache. Metadata is part of a cache's key, and is sent to no model."""
    _marked[run_id] = prompt
    for message in prompt:
        message.response_metadata = message.response_metadata | {_MARK: uuid.uuid4().hex}


def unmark(run_id: uuid.UUID) -> None:
    for message in _marked.pop(run_id, ()):
        message.response_metadata = {k: v for k, v in message.response_metadata.items() if k != _MARK}
