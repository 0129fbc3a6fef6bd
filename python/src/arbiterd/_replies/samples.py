"""The sample ids of a branch, by which the daemon tells fresh samples from replays."""

import re
import uuid
from collections import Counter
from collections.abc import Sequence

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import canonical, digest, parsed, short_name
from arbiterd._replies.provenance import is_short_id, marks_a_hit
from arbiterd._replies.reply import Reply

_TELLTALE_CHARACTERS = 200
_WORD = re.compile(r"(\w+)\W*")
_ESCAPE = re.compile(r"\\[nrt]")


def reply_with_id(reply_id: str) -> Reply:
    """Stands for a response of which the caller gave only the id."""
    return Reply(id=reply_id, cached=marks_a_hit({"id": reply_id}))


class Samples:
    """Identifies the samples of one node's branches, in the order in which they are reported."""

    def __init__(self) -> None:
        self._stand_ins: dict[int, tuple[object, str]] = {}
        self._first_with_value: dict[str, str] = {}
        self._has_original: set[str] = set()

    def identify(self, branch: pb.Branch, replies: Sequence[Reply], voted: str = "") -> None:
        """Sets the ids of a branch that has its value. `voted` is that value in full, if it is a digest."""
        # One sample of unknown origin leaves the whole branch's origin unknown.
        if not replies or not all(reply.id for reply in replies):
            return
        ids = [self._unique_id(reply) for reply in replies]
        if branch.value:
            ids += filter(None, (_text_id(reply, voted or branch.value) for reply in replies))
            ids += self._cache_link(branch.value, ids[0], any(reply.cached for reply in replies))
        branch.sample_id, *further = dict.fromkeys(ids)
        branch.sample_ids[:] = further

    def _unique_id(self, reply: Reply) -> str:
        if not is_short_id(reply.id):
            return short_name(reply.id)
        # One object that is given twice is one sample. It is kept so that its address is not used again.
        source = reply if reply.source is None else reply.source
        return self._stand_ins.setdefault(id(source), (source, f"{reply.id}/{uuid.uuid4().hex}"))[1]

    def _cache_link(self, value: str, own_id: str, hit: bool) -> list[str]:
        """Joins the cache hits that hold a value, and the first fresh sample of it, their likely original."""
        if not hit:
            if value in self._has_original:
                return []
            self._has_original.add(value)
        return [self._first_with_value.setdefault(value, own_id)]


def _text_id(reply: Reply, voted: str) -> str:
    """Fresh samples do not write the same long text by chance, unless it is the answer."""
    unvoted = (reply.reasoning + _without(reply.text, voted)).strip()
    return f"text/{digest(unvoted)}" if len(unvoted) >= _TELLTALE_CHARACTERS else ""


def _without(text: str, voted: str) -> str:
    """Takes the voted part out of a text. That goes word by word, since parsing may have respelled it."""
    data = parsed(text)
    text = data if isinstance(data, str) else canonical(data)
    if text in voted:
        return ""
    if voted in text:
        return "".join(text.rsplit(voted, 1))
    words = Counter(_WORD.findall(_ESCAPE.sub(" ", voted).casefold()))

    def unless_voted(match: re.Match[str]) -> str:
        word = match[1].casefold()
        words[word] -= 1
        return "" if words[word] >= 0 else match[0]

    return _WORD.sub(unless_voted, _ESCAPE.sub(" ", text))
