"""The values that branches vote for, as the daemon gets them."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Literal, TypeVar

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import canonical, digest, encodable, parsed
from arbiterd._errors import UsageError
from arbiterd._responses import message_view

T = TypeVar("T")
Match = Literal["exact", "text", "json"]
HistoryRule = Literal["same_history", "same_world"]

MATCHES = {"exact": pb.VALUE_MATCH_EXACT, "text": pb.VALUE_MATCH_TEXT, "json": pb.VALUE_MATCH_JSON}
HISTORY_RULES = {
    None: pb.HISTORY_RULE_UNSPECIFIED,
    "same_history": pb.HISTORY_RULE_SAME_HISTORY,
    "same_world": pb.HISTORY_RULE_SAME_WORLD,
}

_LONGEST_SENT = 1024


def ballot(value: object, match: Match = "exact") -> str:
    """The string that stands for a value in a vote."""
    data = parsed(value)
    text = data if isinstance(data, str) else canonical(data, view=message_view)
    return digest(text) if match == "exact" and len(text) > _LONGEST_SENT else encodable(text)


def result_digest(result: object, mask: Collection[str]) -> str:
    """The digest of what a tool returned. JSON text is looked into, so that its fields can be masked."""
    return digest(canonical(parsed(result), view=message_view, mask=mask, by_identity=True))


def folded(value: str, match: Match) -> str:
    """A ballot's class under a match, for the counts that the daemon does not make."""
    return " ".join(unicodedata.normalize("NFC", value.casefold()).split()) if match == "text" else value


def plain_majority(ballots: Mapping[str, str], match: Match) -> str | None:
    """The id of the first branch that holds the commonest value."""
    classes = {branch_id: folded(value, match) for branch_id, value in ballots.items() if value}
    counts = Counter(classes.values())
    return max(classes, key=lambda branch_id: counts[classes[branch_id]], default=None)


def one_of(option: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise UsageError(f"{option} is {value!r}, and must be one of {', '.join(map(repr, choices))}")


def listed(option: str, values: Collection[T]) -> tuple[T, ...]:
    """Refuses a bare string, which would be read as a list of its letters."""
    if isinstance(values, str):
        raise UsageError(f"{option} must be a list, such as [{values!r}]")
    return tuple(values)
