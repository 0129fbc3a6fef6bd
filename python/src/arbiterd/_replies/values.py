"""The values that branches vote for, as the daemon gets them."""

import math
import numbers
import unicodedata
from collections.abc import Collection
from decimal import Decimal
from typing import Any, Literal

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import canonical, digest, encodable, parsed, parts_in
from arbiterd._errors import FailedSample
from arbiterd._replies.fields import unreadable
from arbiterd._replies.reply import answer_of, message_view
from arbiterd._replies.shapes import is_response, is_unread_response

Match = Literal["exact", "text", "json", "answer"]
HistoryRule = Literal["same_history", "same_world"]

MATCHES = {
    None: pb.VALUE_MATCH_UNSPECIFIED,
    "exact": pb.VALUE_MATCH_EXACT,
    "text": pb.VALUE_MATCH_TEXT,
    "json": pb.VALUE_MATCH_JSON,
    "answer": pb.VALUE_MATCH_ANSWER,
}
HISTORY_RULES = {
    None: pb.HISTORY_RULE_UNSPECIFIED,
    "same_history": pb.HISTORY_RULE_SAME_HISTORY,
    "same_world": pb.HISTORY_RULE_SAME_WORLD,
}

# A longer value is sent as a digest, which can only be matched exactly.
_LONGEST_EXACT = 1024
_LONGEST_BY_DEFAULT = 64 << 10
_PROSE_WORDS = 12


def spelled(value: object) -> str:
    """A value in full, as text or as JSON. Raises `FailedSample` if it holds NaN or an infinity."""
    if is_unread_response(value):
        raise unreadable(f"a model's response ({type(value).__name__}) is in a format that is not read")
    if isinstance(value, list) and value and is_response(value[-1]):
        answer_of(value[-1])  # A list of messages, as OpenTelemetry gives, has no vote if it was cut off.
    data = parsed(value)
    try:
        return data if isinstance(data, str) else canonical(data, view=_finite_view)
    except RecursionError:
        raise FailedSample("the value is nested too deeply to be compared") from None


def ballot(value: object, match: Match | None = None) -> str:
    """The string that stands for a value in a vote. With no `match`, the daemon's holds for text."""
    text = spelled(value)
    by_default = match is None
    exact = match == "exact" or (by_default and not isinstance(parsed(value), str))
    if (exact and len(text) > _LONGEST_EXACT) or (by_default and len(text) > _LONGEST_BY_DEFAULT):
        return digest(text)
    sent = encodable(text)
    # The digest keeps apart what escaping, or a daemon that ignores letter case in data, would join.
    if sent != text or (by_default and exact and text != folded(text, "text")):
        return f'[{sent},"{digest(text)}"]'
    return sent


def result_digest(result: object, mask: Collection[str]) -> str:
    """The digest of what a tool returned. JSON text is looked into, so that its fields can be masked."""
    return digest(canonical(parsed(result), view=message_view, mask=mask, by_identity=True, by_state=True))


def folded(value: str, match: Match | None) -> str:
    """A ballot's class under a match, for the counts that the daemon does not make."""
    loose = match in ("text", "answer")
    return " ".join(unicodedata.normalize("NFC", value.casefold()).split()) if loose else value


def is_prose(text: str) -> bool:
    """Whether a text has so many words that a model would word it anew each time."""
    return len(text.split(maxsplit=_PROSE_WORDS)) >= _PROSE_WORDS


def _finite_view(part: Any) -> Any:
    inexact = isinstance(part, numbers.Real) and not isinstance(part, numbers.Rational)
    if (inexact and not math.isfinite(part)) or (isinstance(part, Decimal) and not part.is_finite()):
        raise FailedSample(f"the value holds {part}, which is no answer")
    return message_view(part)


def prose_id(value: object) -> str:
    """A digest of the prose in a value, or "" if it holds none."""
    parts = parts_in(parsed(value), message_view)
    found = {part for part in parts if isinstance(part, str) and is_prose(part)}
    return digest(canonical(found)) if found else ""
