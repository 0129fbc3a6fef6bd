"""The sample ids by which the daemon tells copies from fresh samples. docs/clients.md states the rules."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import digest


class Sample(NamedTuple):
    """What tells one reply of a model from another."""

    id: str
    hit: bool = False
    """It is marked as a cache hit."""
    reasoning: str = ""
    """A digest of the text around its answer, or "" if that text shows nothing."""
    text: str = ""
    """A digest of its whole text, if it has any."""


class Copies:
    """Identifies the samples of one node's branches, in the order in which they are reported."""

    def __init__(self, node_id: str) -> None:
        self._node_id = node_id
        self._values: dict[str, str] = {}
        # The daemon joins only branches of one value, so an id is kept with the value.
        self._seen: set[tuple[str, str]] = set()
        self._has_original: set[str] = set()
        self._lost_to_text: Counter[str] = Counter()
        self._contenders: set[str] = set()

    def ids(self, branch_id: str, value: str, samples: Sequence[Sample]) -> list[str]:
        """Call it once for each branch. `value` is "" for a branch that has no vote."""
        self._values[branch_id] = value
        ids = [sample.id for sample in samples]
        if not ids or not all(ids):
            return []  # The ids of the other samples would hide a replay.
        if not value:
            return list(dict.fromkeys(ids))
        ids += self._original(value, hit=any(sample.hit for sample in samples))
        by_id = {(each, value) for each in ids}
        ids += (texts := [f"text/{sample.reasoning}" for sample in samples if sample.reasoning])
        by_text = {(each, value) for each in texts}
        if by_text & self._seen and not by_id & self._seen:
            self._lost_to_text[value] += 1
        self._seen |= by_id | by_text
        return list(dict.fromkeys(ids))

    def draft_ids(self, branch_id: str, value: str, samples: Sequence[Sample]) -> list[str]:
        """Good drafts may be equal, so only a hit is a copy. Code may have made its value differ."""
        ids = self.ids(branch_id, value, [each._replace(reasoning="") for each in samples])
        texts = [each for each in samples if each.text and ids and value]
        return ids + [name for each in texts for name in self._original(f"text/{each.text}", hit=each.hit)]

    def _original(self, value: str, *, hit: bool) -> list[str]:
        """A hit does not say what it replays, so the first unmarked sample of its value stands for that."""
        if not hit:
            if value in self._has_original:
                return []
            self._has_original.add(value)
        return [f"original/{digest(f'{self._node_id}/{value}')}"]

    def withholds(self, tally: Sequence[pb.Tally]) -> bool:
        """Whether the leader may lead only by the votes that equal text took from another value.

        Equal text is a suspicion and no proof, so it must not choose the winner. Earlier tallies are
        remembered: call it with that of each COMMIT, and of each decision whose remedy is followed.
        """
        if not self._lost_to_text or not tally:
            return False
        spellings = [{self._values.get(each, "") for each in entry.branch_ids} for entry in tally]
        votes = [
            entry.support + sum(self._lost_to_text[value] for value in values)
            for entry, values in zip(tally, spellings, strict=True)
        ]
        for values, count in zip(spellings, votes, strict=True):
            if count == max(votes):
                self._contenders |= values & self._lost_to_text.keys()
        return bool(self._contenders - spellings[0])
