"""Plays recorded answers as a draft that holds the answer, followed by a step that reads it without fault.

Usage: python python/evaluation/recorded_lanes.py SAMPLES.jsonl.gz [ADDRESS]

Each line of the file has a `question`, a `model`, its `value` and whether that is `correct`.
"""

import gzip
import json
import random
import sys
import uuid
from collections import defaultdict
from typing import Any

from trials import HEADER, Trials

from arbiterd import Arbiter, Recorder

Answer = dict[str, Any]
PREFACE = "After some work, I find: "


def load(path: str) -> list[list[list[Answer]]]:
    """For each question and each model, its answers in a seeded random order."""
    answers: defaultdict[str, defaultdict[str, list[Answer]]] = defaultdict(lambda: defaultdict(list))
    with gzip.open(path, "rt", encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    each = json.loads(line)
                    if not isinstance(each["correct"], bool):
                        raise TypeError("correct must be true or false")
                    answer = {
                        "value": "" if each["value"] is None else str(each["value"]),
                        "correct": each["correct"],
                    }
                    answers[each["question"]][each["model"]].append(answer)
            except (ValueError, KeyError, TypeError) as error:
                sys.exit(f"{path}:{number}: not a sample: {error!r}")
    if not answers:
        sys.exit(f"{path} has no samples")
    draw = random.Random(1)
    return [[draw.sample(each, len(each)) for each in models.values()] for models in answers.values()]


def play(arb: Arbiter, trials: Trials, answers: list[Answer]) -> None:
    def write(recorder: Recorder) -> str:
        recorder.sample(uuid.uuid4().hex)
        return f"{PREFACE}{answers[recorder.index]['value']}"

    def read(recorder: Recorder, text: str) -> str:
        recorder.sample(uuid.uuid4().hex)
        return text.removeprefix(PREFACE)

    right = {each["value"] for each in answers if each["correct"]}
    trials.play(arb, write, read, right.__contains__)


def main(path: str, address: str = "localhost:7470") -> None:
    questions = load(path)
    alone = [
        Trials("One draft, taken on trust", trusted=True),
        Trials("Three lanes, and more on a tie"),
        Trials("Three lanes, and no more", max_calls=3),
    ]
    mixed = [
        Trials("The models in turn, three lanes and more on a tie"),
        Trials("The models in turn, a lead of 4, at most 6 lanes", lead=4, max_calls=6),
    ]
    with Arbiter(address, workflow="recorded-lanes") as arb:
        for models in questions:
            for first, answers in enumerate(models):
                rounds = zip(*models[first:], *models[:first], strict=False)
                # Each model comes first once, and each of those turns begins with other answers.
                in_turn = [answer for each in list(rounds)[4 * first :] for answer in each]
                for trials in alone:
                    play(arb, trials, answers)
                for trials in mixed:
                    play(arb, trials, in_turn)
    print(HEADER, *(each.row() for each in [*alone, *mixed]), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
