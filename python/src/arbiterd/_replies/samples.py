"""What a branch's replies show of where they came from."""

import re
import threading
import uuid
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from arbiterd._canonical import canonical, digest, parsed, short_name
from arbiterd._replies.copies import Sample
from arbiterd._replies.provenance import is_short_id, marks_a_hit
from arbiterd._replies.reply import Reply, message_view
from arbiterd._replies.values import is_prose

# Fresh samples hardly ever repeat reasoning of this length.
_TELLTALE_CHARACTERS = 200
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
# A fenced block, or a whole text that begins as a query or a program does.
_CODE = re.compile(
    r"```.*?```|^(select\s.*\sfrom\s|with\s+(recursive\s+)?\w+\s+as\s*\(|(def|func|function)\s+\w+\("
    r"|class\s+\w+[:(]|import\s+[\w.]+( as \w+)?[\n;]|from\s+[\w.]+\s+import\s|\w+ = .*:\n[ \t]"
    r"|(const|var) \w+ = |update\s+\S+\s+set\s|insert\s+into\s|delete\s+from\s|create\s+table\s|-- |// ).*",
    re.DOTALL,
)
_INSIDE_A_WORD = re.compile(r"(?<=\w)\w", re.ASCII)  # Some scripts put no space between words.
_REMEMBERED_RESPONSES = 1024

_lock = threading.Lock()
_names: dict[int, tuple[object, str]] = {}


def reply_with_id(reply_id: str) -> Reply:
    """Stands for a response of which the caller gave only the id."""
    return Reply(id=reply_id, cached=marks_a_hit({"id": reply_id}))


def samples_of(replies: Sequence[Reply], answers: Iterable[object] = ()) -> list[Sample]:
    """`answers` are what the branch votes for: its value, and the arguments of each of its effects."""
    has_text = any(len(reply.text) + len(reply.reasoning) >= _TELLTALE_CHARACTERS for reply in replies)
    pieces = [_leaves(answer) for answer in answers] if has_text else []
    return [
        Sample(_unique_id(reply), reply.cached, _reasoning(reply, pieces), reply.text and digest(reply.text))
        for reply in replies
    ]


def _unique_id(reply: Reply) -> str:
    if not is_short_id(reply.id):
        return short_name(reply.id)
    # One object that is given twice is one sample. It is kept so that its address is not used again.
    source = reply if reply.source is None else reply.source
    with _lock:
        _, name = _names.setdefault(id(source), (source, uuid.uuid4().hex))
        if len(_names) > _REMEMBERED_RESPONSES:
            del _names[next(iter(_names))]
    return f"{reply.id}/{name}"


def _reasoning(reply: Reply, answers: Sequence[Sequence[str]]) -> str:
    """A digest of what a reply says around an answer that was picked out of it.

    If no answer stands in the text, it was computed from it, as rows are from SQL. Good samples write such a
    text alike, so it shows no copy.
    """
    parts, picked = _leaves(reply.text), bool(reply.calls)
    for pieces in filter(None, answers):
        if (rest := _without(parts, pieces)) is not None:
            parts, picked = rest, True
    # Code is no reasoning, even if its result happens to stand in it.
    parts = [_CODE.sub("", part) for part in parts]
    # Ids, names and dates are data, which fresh samples copy alike from their input.
    prose = [part for part in parts if picked and (is_prose(part) or len(part) >= _TELLTALE_CHARACTERS)]
    around = "".join([reply.reasoning.strip(), *prose])
    return digest(around) if len(around) >= _TELLTALE_CHARACTERS else ""


def _without(parts: Sequence[str], pieces: Sequence[str]) -> list[str] | None:
    """The parts of a text less each piece of an answer, or None if a piece is not there."""
    # A field that is the piece goes before a mention of it in another field.
    rest = list((Counter(parts) - Counter(pieces)).elements())
    for piece in (Counter(pieces) - Counter(parts)).elements():
        places = ((index, _last_place(part, piece)) for index, part in enumerate(rest))
        index, at = next(((index, at) for index, at in places if at >= 0), (0, -1))
        if at < 0:
            return None
        rest[index] = (rest[index][:at] + rest[index][at + len(piece) :]).strip()
    return rest


def _last_place(text: str, piece: str) -> int:
    """Like `rfind`, for a piece that must not be a part of a longer word or number."""
    at = text.rfind(piece)
    while at >= 0 and (_INSIDE_A_WORD.match(text, at) or _INSIDE_A_WORD.match(text, at + len(piece))):
        at = text.rfind(piece, 0, at + len(piece) - 1)
    return at


def _leaves(value: object) -> list[str]:
    """The strings, numbers and truth values inside data or JSON text. Any other text is one leaf."""

    def walk(data: Any) -> Iterable[str]:
        if isinstance(data, dict):
            data = [item for name, item in data.items() if name != "$type"]
        if isinstance(data, list):
            return (leaf for item in data for leaf in walk(item))
        return [] if data is None else [data if isinstance(data, str) else canonical(data)]

    data = parsed(canonical([parsed(value)], view=message_view, by_identity=True))
    return [_THOUSANDS.sub("", leaf.strip().lower()) for leaf in walk(data) if leaf.strip()]
