"""A step in shadow mode: the program runs as it would with no arbiter, and a vote is taken on the side."""

import logging

from arbiterd._errors import UsageError
from arbiterd._machine.commands import Program
from arbiterd._machine.draft import supply_live
from arbiterd._machine.voted import Voted

log = logging.getLogger("arbiterd")


class Shadowed(Voted):
    def settle(self) -> Program[None]:
        yield from self.at_work(self._run_and_measure())

    def _run_and_measure(self) -> Program[None]:
        yield from supply_live(self.dependencies)
        live = yield from self.run_live()
        if isinstance(live.failure, UsageError):
            log.warning("shadow mode passes %r, which a gate would stop: %s", self.id, live.failure)
        try:
            yield from self.plan()
            yield from self.launch(min(self.first_round() - 1, self.calls_left()))
            yield from self.join()
            yield from self.judge()
        except Exception as error:
            yield from self.machine.cancel(self.pending())
            log.warning("shadow mode goes on without a COMMIT: %s", error)
        self.give(live)
        self.settled_at = self.machine.tick()
