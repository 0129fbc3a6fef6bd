"""Calling models in turn, and side by side."""

import concurrent.futures
import dataclasses
import functools
import itertools
import sys
import uuid
from collections.abc import Callable, Iterable
from typing import Any

from arbiterd._canonical import private_copy
from arbiterd._errors import UsageError
from arbiterd._host import Host, Signal, spawn
from arbiterd._replies.reply import Reply, read_replies, read_reply
from arbiterd._votes.poll import Answer, answer_from


class Sampler:
    def __init__(
        self, models: Any, prompt: Any, extract: Callable[[Any], Any] | None, timeout: float | None
    ) -> None:
        self._turns = itertools.cycle(_checked(models))
        self._prompt, self._extract, self._timeout = prompt, extract, timeout

    def draw(self, count: int, host: Host) -> list[Answer]:
        """Calls the next `count` models at once, and waits for them all or for the timeout."""
        host.abandoned.check()
        stop = Signal()
        host.abandoned.then(stop.fire)
        try:
            calls = [
                spawn(functools.partial(self._sample, model, private_copy(self._prompt), host, stop))
                for model in itertools.islice(self._turns, count)
            ]
            done, _ = concurrent.futures.wait(calls, self._timeout)
        finally:
            stop.fire()
        host.abandoned.check()
        late = Answer(None, (), 1, TimeoutError("the model did not answer within the timeout"))
        return [call.result() if call in done else late for call in calls]

    def _sample(self, model: Any, prompt: Any, host: Host, stop: Signal) -> Answer:
        heard: list[Any] = []
        if "langchain_core" in sys.modules:
            from arbiterd._replies.langchain import overhear, without_cache

            overhear(heard.append)
            model = without_cache(model)
        call = getattr(model, "ainvoke", None) if host.loop else None
        try:
            result = host.resolve((call or getattr(model, "invoke", model))(prompt), stop)
        except Exception as error:
            result = error
        replies = [reply for response in heard for reply in read_replies(response)[:1]]
        if (own := read_reply(result)) and (not replies or own.id not in ("", *(r.id for r in replies))):
            replies.append(own)
        replies = replies or [Reply(text=result if isinstance(result, str) else "")]
        # This call was made here, so a reply that brought no id is known to be a sample of its own.
        replies = [dataclasses.replace(reply, id=reply.id or uuid.uuid4().hex) for reply in replies]
        return answer_from(own.answer if own else result, replies, len(replies), self._extract)


def _is_model(model: object) -> bool:
    return callable(getattr(model, "invoke", model))


def _checked(models: Any) -> list[Any]:
    found = list(models) if isinstance(models, Iterable) and not _is_model(models) else [models]
    if not found:
        raise UsageError("models is empty")
    for index, model in enumerate(found):
        if not _is_model(model):
            kind = type(model).__name__
            raise UsageError(f"models[{index}] is a {kind}, and must be a LangChain model or a function")
    return found
