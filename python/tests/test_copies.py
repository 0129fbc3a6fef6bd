"""When equal text marks copies. The conformance cases test the rest of that rule, through the client."""

import dataclasses
import json

import pytest

from arbiterd import pb
from arbiterd._replies.copies import Copies, Sample
from arbiterd._replies.reply import Reply
from arbiterd._replies.samples import samples_of

PROSE = "Each shelf takes fourteen jars, and there are six shelves. " * 4
QUERY = "SELECT " + "col1, col2, " * 20 + "total FROM orders LIMIT 100"


@dataclasses.dataclass
class Total:
    jars: int


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (PROSE + "\n81", "81"),
        (PROSE + "So: YES.", "yes"),
        (f"Jars = 6 * 14. {PROSE}\n81", "81"),
        (PROSE + "```\n81\n```", 81),
        (PROSE + "So 1,081.", 1081),
        (PROSE + "So (-3).", "(-3)"),
        (PROSE + "\n81", Total(81)),
        (json.dumps({"why": PROSE, "total": 81}), 81),
        (PROSE + '{"b": "x", "a": 1}', {"a": 1, "b": "x"}),
        ("算" * 200 + "是", "是"),
    ],
)
def test_reasoning_around_an_answer_marks_copies(text, answer):
    assert samples_of([Reply(id="a", text=text)], [answer])[0].reasoning


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("算" * 199 + "是", "是"),
        (PROSE, PROSE),
        (PROSE, " "),
        (PROSE, None),
        (QUERY, [("b", 7)]),
        (QUERY, [("b", 100)]),
        (QUERY, 10),
        (QUERY, 100),
        (f"This query should do:\n```sql\n{QUERY}\n```", [(100,)]),
        ("def total():\n" + "    jars = jars + 14\n" * 12 + "    return 81", 81),
        ("jars = 0\nfor shelf in shelves:\n" + "    jars = jars + 14\n" * 12, 0),
        (f"-- the orders\n{QUERY}", 100),
        (f"INSERT INTO totals {QUERY}", 100),
        (QUERY, 1),
        (QUERY, []),
        (QUERY, True),
        (json.dumps({"sql": QUERY}), [("b", 7)]),
        (json.dumps({"total": 81, "ids": ["A-123456789"] * 30}), 81),
        ("[" * 5000 + "]" * 5000, 81),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_other_text_does_not(text, answer):
    assert [each.reasoning for each in samples_of([Reply(id="a", text=text)], [answer])] == [""]


@pytest.mark.parametrize(
    ("copy_ids", "rivals", "withheld"), [("abc", 2, True), ("abc", 4, False), ("aaa", 2, False)]
)
def test_text_alone_does_not_hand_the_vote_to_another_value(copy_ids, rivals, withheld):
    copies = Copies("node")
    for n, sample_id in enumerate(copy_ids):
        copies.ids(f"copy{n}", "81", [Sample(sample_id, reasoning="same")])
    for n in range(rivals):
        copies.ids(f"rival{n}", "84", [Sample(f"r{n}")])
    tally = [
        pb.Tally(support=rivals, branch_ids=[f"rival{n}" for n in range(rivals)]),
        pb.Tally(support=1, branch_ids=["copy0"]),
    ]
    assert copies.withholds(tally) is withheld
