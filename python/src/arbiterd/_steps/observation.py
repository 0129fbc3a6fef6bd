"""One call of a tool that reads."""

import contextlib
import inspect
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

from arbiterd._canonical import digest, private_copy
from arbiterd._errors import UsageError
from arbiterd._machine.branch import Job
from arbiterd._replies.values import result_digest
from arbiterd._steps.memo import Answer
from arbiterd._steps.trace import Trace, field_digests


class Observation:
    def __init__(self, job: Job, trace: Trace, tool: object, key: str) -> None:
        self._job, self._trace, self._options = job, trace, job.task.options
        self._message, self._place = trace.begin_call(key)
        self._question = (tool, self._place) if self._options.memoize else self

    @contextlib.contextmanager
    def calling(self) -> Iterator[list[Future[None]]]:
        """Surrounds the call, and records its error. Yields the calls of other branches to wait for."""
        try:
            with self._trace.memo.turn(self._question) as earlier:
                yield earlier
        except Exception as error:
            with self._trace.open():
                self._message.digest = digest(f"raised {type(error).__qualname__}: {error}")
            raise

    def known(self) -> Answer | None:
        """Another branch's answer, if that takes the place of the call."""
        return self._job.replay.get(self._place) or self._trace.memo.find(self._question)

    def reuse(self, answer: Answer) -> Any:
        self._record(answer)
        return private_copy(answer.value)

    def take(self, result: Any) -> Any:
        """Records what the tool returned, and returns what the branch is to see."""
        with self._trace.unobtrusive():
            if inspect.iscoroutine(result):
                if not self._trace.live:
                    result.close()
                raise UsageError("the tool is async: use `await recorder.acall(...)`")
            mask = self._options.mask
            answer = Answer(result, result_digest(result, mask), field_digests(result, mask))
            if self._options.memoize:
                answer = self._trace.memo.keep(self._question, answer._replace(value=private_copy(result)))
                if not self._trace.live:
                    return self.reuse(answer)
            self._record(answer)
        return result

    def _record(self, answer: Answer) -> None:
        trace = self._trace
        with trace.open():
            self._message.digest = answer.digest
            trace.fields.setdefault(self._message.key, answer.fields)
            trace.kept_alive.append(answer.value)
        with contextlib.suppress(Exception):  # What cannot be copied, as an iterator, is not given again.
            trace.answers[self._place] = answer._replace(value=private_copy(answer.value))
