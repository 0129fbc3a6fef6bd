"""One branch, from its launch to its report."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import canonical, digest
from arbiterd._errors import Cancelled
from arbiterd._steps.ballot import Choice
from arbiterd._steps.trace import Trace


class Attempt:
    def __init__(
        self,
        branch_id: str,
        inputs: Sequence[pb.Input],
        trace: Trace,
        timeout: float | None,
        on_end: Callable[["Attempt"], None],
    ) -> None:
        self.id = branch_id
        self.inputs = inputs
        self.trace = trace
        self.on_end = on_end
        self.started = time.monotonic()
        self.deadline = math.inf if timeout is None else self.started + timeout
        self.choice: Choice | None = None
        self.ballot: str | None = None
        self.voted_text = ""
        self.error: BaseException | None = None

    @property
    def result(self) -> Any:
        return self.choice.result if self.choice else None

    @property
    def failure(self) -> BaseException | None:
        """What went wrong, unless it was only cancelled."""
        return None if isinstance(self.error, Cancelled) else self.error

    def seal(self, node_id: str) -> pb.Branch:
        """Stops the branch, and returns all of its evidence but the sample ids."""
        history = self.trace.seal()
        branch = pb.Branch(
            id=self.id,
            node_id=node_id,
            status=pb.BRANCH_STATUS_FAILED if self.ballot is None else pb.BRANCH_STATUS_VOTED,
            value=self.ballot,
            # A branch starts from its inputs alone. What it reads later is in its history and ledger.
            parent_state_hash=digest(canonical([[each.node_id, each.value] for each in self.inputs])),
            history=history,
            ledger=self.trace.ledger,
            inputs=self.inputs,
            model_calls=self.trace.meter.model_calls,
            tokens=self.trace.meter.tokens,
            targets=[target.message() for target in self.trace.targets],
        )
        branch.latency.FromNanoseconds(int((time.monotonic() - self.started) * 1e9))
        return branch
