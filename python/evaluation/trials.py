"""Plays a draft and the step that reads it, once for each case, and counts what was committed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from arbiterd import Arbiter, Escalated

HEADER = """\
| Drafts | Cases | Committed | Wrong, of the commits | Drafts a case | Calls a case |
|---|---|---|---|---|---|"""


@dataclass
class Trials:
    label: str
    trusted: bool = False
    """One draft is taken on trust, and all voters read it."""
    lead: int | None = None
    max_calls: int | None = None
    cases: int = 0
    commits: int = 0
    wrong: int = 0
    drafts: int = 0
    calls: int = 0

    def play(
        self,
        arb: Arbiter,
        write: Callable[..., str],
        read: Callable[..., Any],
        is_right: Callable[[Any], bool],
    ) -> Any:
        """Returns the committed value, or None."""
        written, readings, value = [], [], None

        def writing(recorder: Any) -> str:
            written.append(recorder.index)
            return write(recorder)

        def reading(recorder: Any, text: str) -> Any:
            readings.append(recorder.index)
            return read(recorder, text)

        with arb.run() as run:
            draft = run.draft(
                "write", writing, max_faults=0 if self.trusted else None, max_calls=self.max_calls
            )
            try:
                value = run.step(
                    "read", reading, after=[draft], lead=self.lead, max_calls=self.max_calls
                ).value
            except Escalated:
                pass
            else:
                self.commits += 1
                self.wrong += not is_right(value)
        self.cases += 1
        self.drafts += len(written)
        self.calls += len(written) + len(readings)
        return value

    def row(self) -> str:
        cells = [
            self.label,
            f"{self.cases:,}",
            f"{self.commits:,} ({self.commits / self.cases:.1%})",
            f"{self.wrong:,} ({self.wrong / max(self.commits, 1):.1%})",
            f"{self.drafts / self.cases:.1f}",
            f"{self.calls / self.cases:.1f}",
        ]
        return f"| {' | '.join(cells)} |"
