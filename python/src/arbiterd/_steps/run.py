"""A run whose branches are threads and tasks of this process."""

from collections.abc import Callable, MutableMapping, Sequence
from typing import Any, Self, TypeVar, Unpack

from arbiterd import arbiter_pb2 as pb
from arbiterd._host import Host, off_loop
from arbiterd._machine.commands import Program
from arbiterd._machine.options import StepKeywords
from arbiterd._machine.review import Proposal
from arbiterd._steps.api import Step, Steps
from arbiterd._steps.driver import Driver
from arbiterd._steps.work import Scope
from arbiterd._transport.settings import Settings

T = TypeVar("T")


class Run(Steps):
    """Made by `Arbiter.run`. Steps may run side by side, from threads or tasks.

    In the async methods, coroutines run on the caller's loop, and plain functions on threads.
    """

    def __init__(
        self,
        settings: Settings,
        store: MutableMapping[str, Any],
        max_calls: int | None,
        on_overturn: Callable[[pb.Decision], None] | None,
        run_id: str = "",
    ) -> None:
        self._driver = Driver(settings, run_id, store=store, max_calls=max_calls, on_overturn=on_overturn)
        super().__init__(self._driver.machine)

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
        self._driver.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _drive(self, program: Program[T]) -> T:
        return self._driver.drive(program, Host())

    async def _adrive(self, program: Program[T]) -> T:
        return await off_loop(lambda host: self._driver.drive(program, host))

    def _scope(self) -> Scope:
        return Scope(self._driver.store)
