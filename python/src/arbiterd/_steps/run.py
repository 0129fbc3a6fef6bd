"""A run whose branches are threads and tasks of this process."""

import contextlib
import sys
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar, Unpack

from arbiterd._errors import ArbiterError
from arbiterd._host import Host, off_loop
from arbiterd._machine.commands import Program
from arbiterd._machine.options import StepKeywords
from arbiterd._machine.review import Proposal
from arbiterd._replies.reply import read_replies
from arbiterd._replies.unvoted import texts_in
from arbiterd._steps.api import Step, Steps
from arbiterd._steps.driver import Driver
from arbiterd._steps.work import Scope

T = TypeVar("T")


class Run(Steps):
    """Made by `Arbiter.run`. Steps may run side by side, from threads or tasks.

    In the async methods, coroutines run on the caller's loop, and plain functions on threads.
    """

    def __init__(self, driver: Driver) -> None:
        super().__init__(driver.machine)
        self._driver = driver
        self._stop_overhearing: Callable[[], object] = lambda: None

    def step(
        self,
        name: str,
        function: Callable[..., T],
        *,
        after: Sequence[Step[Any]] = (),
        **options: Unpack[StepKeywords],
    ) -> Step[T]:
        """Runs `function(recorder, *values of after)` in several branches, and repairs their vote.

        Returns on COMMIT, once the winner's writes and effects are applied. Otherwise raises.
        """
        return self._drive(self._step(self._machine.next_id(name), function, after, options))

    def approve(self, proposal: Proposal) -> Step[Any]:
        """Applies the writes and runs the effects of one of an `Escalated` error's `proposals`.

        The step that it returns is a given one, since it rests on a person's word.
        """
        return Step(self._drive(self._reviews.approve(proposal)))

    def close(self) -> None:
        """Cancels the branches that are still running."""
        self._drive(self._machine.close())

    def __enter__(self) -> Self:
        if "langchain_core" in sys.modules:
            from arbiterd._replies.langchain import overhear_outside_steps

            self._stop_overhearing = overhear_outside_steps(self._hear)
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_overhearing()
        self.close()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self._stop_overhearing()
        await self.aclose()

    def _hear(self, response: object) -> None:
        """Notes a model's call between the steps. A text that two calls gave may be the value of a `vote`."""
        with contextlib.suppress(ArbiterError):
            for reply in read_replies(response):
                self._machine.unvoted.add(texts_in([reply.text, reply.answer]), unless_repeated=True)

    def _drive(self, program: Program[T]) -> T:
        return self._driver.drive(program, Host())

    async def _adrive(self, program: Program[T]) -> T:
        return await off_loop(lambda host: self._driver.drive(program, host))

    def _scope(self) -> Scope:
        return Scope(self._driver.store)
