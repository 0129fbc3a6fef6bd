"""A tree search of width 8 and depth 5: reach 152 from 2 in five moves.

At each depth, eight branches fork from the newest checkpoint. Each thinks ahead in a draft of its own and
picks a move, and the move that five of the eight agree on is expanded. The scripted model goes astray in two
lanes at each depth. Once, five branches load a stale checkpoint, and agree on a move that fits only that one.

Usage: python examples/python/tree_search.py [ADDRESS]
"""

import itertools
import re
import sys
from collections.abc import Callable, Sequence

from chat import chat_model

from arbiterd import Arbiter, Recorder, pb

WIDTH, DEPTH, START, GOAL = 8, 5, 2, 152
MOVES: dict[str, Callable[[int], int]] = {
    "add7": lambda n: n + 7,
    "double": lambda n: n * 2,
    "triple": lambda n: n * 3,
    "subtract5": lambda n: n - 5,
}
THINK = f"Reach {GOAL} in exactly the moves that are left. A move is one of {', '.join(MOVES)}. Plan ahead."
PICK = f"Reply with only the first move of this plan, which is one of {', '.join(MOVES)}."


def reached(moves: Sequence[str], number: int = START) -> int:
    for move in moves:
        number = MOVES[move](number)
    return number


def moves_in(text: str) -> list[str]:
    return re.findall("|".join(MOVES), text.lower())


def script(task: str, text: str, branch: int) -> str:
    if task == PICK:
        return moves_in(text)[0]
    number, left = map(int, re.findall(r"-?\d+", text))
    plans = sorted(itertools.product(MOVES, repeat=left), key=lambda plan: abs(reached(plan, number) - GOAL))
    astray = next(plan for plan in plans if plan[0] != plans[0][0])
    return "I would " + ", then ".join(astray if branch in (6, 7) else plans[0])


chat = chat_model(script)


class Checkpoints:
    """The search's states, each named by the moves that led to it. It is read through a replica that lags."""

    def __init__(self) -> None:
        self.path: list[str] = []

    def load(self, recorder: Recorder) -> list[str]:
        lags = len(self.path) == 3 and recorder.index < 5
        moves = self.path[:-1] if lags else self.path
        # Without this the daemon cannot tell the stale branches from the others.
        recorder.forked_from("/".join(["start", *moves]), parent="/".join(["start", *moves][:-1]) or None)
        return moves


def show(decision: pb.Decision) -> None:
    count = decision.count
    print(f"{decision.node_id}: {pb.Verdict.Name(decision.verdict)}, {count.support} of {count.replicas}")


def main(address: str = "localhost:7470") -> None:
    checkpoints = Checkpoints()

    def think(recorder: Recorder, *_: str) -> str:
        moves = checkpoints.load(recorder)
        return chat(
            recorder, THINK, f"The number is {reached(moves)}, and {DEPTH - len(moves)} moves are left."
        )

    def pick(recorder: Recorder, plan: str) -> str:
        return moves_in(chat(recorder, PICK, plan))[0]

    with Arbiter(address, workflow="search", on_decision=show) as arb, arb.run() as run:
        parent = run.given("start", str(START))
        for _ in range(DEPTH):
            plan = run.draft("plan", think, after=[parent], max_calls=3 * WIDTH)
            parent = run.step(
                "move", pick, after=[plan], replicas=WIDTH, quorum=(5, WIDTH), max_calls=3 * WIDTH
            )
            checkpoints.path.append(parent.value)
    print(f"{', '.join(checkpoints.path)} reaches {reached(checkpoints.path)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
