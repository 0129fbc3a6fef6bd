"""What to tell the caller about a vote that cannot be repaired."""

from collections import defaultdict
from collections.abc import Iterable

from arbiterd import arbiter_pb2 as pb
from arbiterd._decision import findings_with
from arbiterd._machine.branch import Attempt
from arbiterd._machine.branched import Branched, branched
from arbiterd._machine.node import ancestry

PROSE = (
    "Every branch wrote other prose, and more would not agree either. Vote on what was decided: give a key "
    "that returns it (key=tool_calls for an agent), or name the fields that hold prose in unvoted. If the "
    "text is for later steps, make this step a draft."
)
EQUAL_TEXT = (
    "Another value would have led, had its replies not been counted as one for their equal text. Equal text "
    "is no proof of a copy, so neither value is committed. Turn any cache off, or raise the temperature."
)
NO_SAMPLE = (
    "A branch has no sample id, so it cannot be told from a replay. If only some branches call the model, "
    "turn their cache off, or move the plain code into a draft of its own."
)


def split_by_prose(voters: Iterable[Attempt]) -> bool:
    """Whether three or more voters all wrote prose, and no two the same."""
    written = [each.outcome.prose for each in voters]
    return len(written) >= 3 and all(written) and len(set(written)) == len(written)


def withheld(decision: pb.Decision) -> pb.Decision:
    """A COMMIT turned into an ESCALATE."""
    held = pb.Decision()
    held.CopyFrom(decision)
    held.verdict, held.value, held.endorsers[:] = pb.VERDICT_ESCALATE, "", []
    held.remedies.add(action=pb.ACTION_REVIEW, node_id=decision.node_id)
    return held


def on_divergence(node: Branched, decision: pb.Decision) -> str:
    """Names the fields in which the answers to one call differed, here or in a draft above."""
    diverged = [each.node_id for each in findings_with(decision, pb.FINDING_CODE_HISTORY_DIVERGED)]
    for each in branched(ancestry([node])) if diverged else ():
        if each.id in diverged and (names := _differing_fields(each.attempts.values())):
            return (
                f"The branches of {each.id!r} got tool results that differ in some fields. If those are "
                f"volatile, as a timestamp is, and do not bear on the answer, set mask={names}."
            )
    return ""


def is_volatile(node: Branched, decision: pb.Decision) -> bool:
    """Whether a rerun has diverged in the same fields, and no two branches yet saw the same results."""
    if all(each.node_id != node.id for each in findings_with(decision, pb.FINDING_CODE_HISTORY_DIVERGED)):
        return False
    whole = [each for each in node.attempts.values() if each.ended_at and each.outcome.error is None]
    names = _differing_fields(each for each in whole if each.seated)
    again = bool(names) and names == _differing_fields(each for each in whole if not each.seated)
    return again and len({each.evidence.history.SerializeToString() for each in whole}) == len(whole)


def _differing_fields(attempts: Iterable[Attempt]) -> list[str]:
    digests: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for attempt in attempts:
        for call, fields in attempt.outcome.fields.items():
            for name, digest in fields.items():
                digests[call, name].add(digest)
    return sorted({name for (_, name), seen in digests.items() if len(seen) > 1})
