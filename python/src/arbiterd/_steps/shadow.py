"""A step in shadow mode: the program runs as it would with no arbiter, and a vote is taken on the side."""

import time
from typing import Any

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import private_copy
from arbiterd._errors import UsageError
from arbiterd._host import Host
from arbiterd._steps.sampled import SampledNode
from arbiterd._transport.settings import log

# The program waits for the extra branches, so they get little longer than its own branch took.
_PATIENCE_FACTOR = 3
_LEAST_PATIENCE_SECONDS = 5


class ShadowNode(SampledNode):
    def hear(self, decision: pb.Decision) -> bool:
        self.decision = decision
        return False

    def value(self) -> Any:
        return self.result

    def settle(self, host: Host) -> None:
        with self._at_work(host):
            # The program may change its arguments, and the other branches must start where it did.
            pristine = self._pristine_arguments()
            self._spend(1)
            started = time.monotonic()
            arguments = [each.value() for each in self.dependencies]
            live, self.result, self.effect_results = self.branches.run_live(host, arguments)
            self.ballot = live.ballot or ""
            if isinstance(live.failure, UsageError):
                log.warning("shadow mode passes %r, which a gate would stop: %s", self.id, live.failure)
            try:
                if pristine is not None:
                    self._measure(host, pristine, time.monotonic() - started)
            except Exception as error:
                self.branches.cancel()
                log.warning("shadow mode goes on without a decision: %s", error)

    def _pristine_arguments(self) -> list[Any] | None:
        try:
            return self.arguments()
        except Exception as error:
            log.warning("shadow mode cannot vote on %r: %s", self.id, error)
            return None

    def _measure(self, host: Host, arguments: list[Any], live_seconds: float) -> None:
        # No call is spent unless a daemon is there to judge it.
        self._graph.flush()
        patience = max(_PATIENCE_FACTOR * live_seconds, _LEAST_PATIENCE_SECONDS)
        self.branches.timeout = min(self._options.timeout or patience, patience)
        with self._graph.lock:
            count = int(min(self._options.replicas - 1, self._calls_left()))
            self._spend(count)
        self.branches.launch(count, host, lambda: private_copy(arguments))
        self.branches.join()
        self._graph.ask(self)
