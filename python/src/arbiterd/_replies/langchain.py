"""LangChain's model calls and caches. Import this only if the program already uses LangChain."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.globals import get_llm_cache
from langchain_core.language_models import BaseLanguageModel
from langchain_core.outputs import LLMResult
from langchain_core.runnables import RunnableSequence, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.tracers.context import register_configure_hook


class _Overhearer(BaseCallbackHandler):
    run_inline = True

    def __init__(self, hear: Callable[[Any], object]) -> None:
        self.hear = hear

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        self.hear(response)


_overhearer: ContextVar[_Overhearer | None] = ContextVar("arbiterd_overhearer", default=None)
_bystander: ContextVar[_Overhearer | None] = ContextVar("arbiterd_bystander", default=None)
register_configure_hook(_overhearer, inheritable=True)
register_configure_hook(_bystander, inheritable=True)


def overhear(hear: Callable[[Any], object]) -> None:
    """Reports each model call in this context. A chain's result may show no id, stop reason or tokens."""
    _overhearer.set(_Overhearer(hear))


def overhear_outside_steps(hear: Callable[[Any], object]) -> Callable[[], object]:
    """Reports each model call in this context that no step makes. Returns a function that ends this."""
    outer = _bystander.get()
    _bystander.set(_Overhearer(lambda response: _overhearer.get() or hear(response)))
    return lambda: _bystander.set(outer)


def is_overheard() -> bool:
    """Whether this is the context of a step, which answers for the models that run in it."""
    return _overhearer.get() is not None


def tell_overhearer(response: object) -> None:
    """Reports a model call that was not made through LangChain."""
    if overhearer := _overhearer.get():
        overhearer.hear(response)


def without_cache(model: Any) -> Any:
    """The model, or a copy of it that draws a fresh sample where it would have looked in a cache."""
    if isinstance(model, BaseLanguageModel):
        cached = get_llm_cache() is not None if model.cache is None else model.cache is not False
        return model.model_copy(update={"cache": False}) if cached else model
    if isinstance(model, RunnableBindingBase):
        return model.model_copy(update={"bound": without_cache(model.bound)})
    if isinstance(model, RunnableWithFallbacks):
        first, *fallbacks = map(without_cache, model.runnables)
        return model.model_copy(update={"runnable": first, "fallbacks": fallbacks})
    if isinstance(model, RunnableSequence):
        return RunnableSequence(*map(without_cache, model.steps), name=model.name)
    return model
