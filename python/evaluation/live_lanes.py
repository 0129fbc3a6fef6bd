"""Has a real model summarize made-up invoices and decide what to pay, from one summary and from three lanes.

Usage: python python/evaluation/live_lanes.py INVOICES [ADDRESS]

It needs the `openai` package, which takes the server from OPENAI_BASE_URL. OPENAI_MODEL names the model.
"""

import os
import random
import re
import sys

from openai import OpenAI
from trials import HEADER, Trials

from arbiterd import Arbiter, Recorder

SELLERS = ("Acme", "Birch & Co", "Nordlys", "Tamarind")
GOODS = ("chairs", "lamps", "filters", "cables")


def invoice(draw: random.Random) -> tuple[str, int]:
    """A text with several amounts, and the one that is due."""
    due, paid = draw.randrange(110, 900), draw.randrange(20, 100)
    text = (
        f"Invoice from {draw.choice(SELLERS)} for {draw.choice(GOODS)}. The price is ${due + paid}. "
        f"A deposit of ${paid} was paid in May. The balance due is ${due}."
    )
    return text, due


def play(arb: Arbiter, client: OpenAI, trials: Trials, text: str, due: int) -> None:
    def say(recorder: Recorder, task: str, prompt: str, tokens: int) -> str:
        response = client.chat.completions.create(
            model=os.environ["OPENAI_MODEL"],
            messages=[{"role": "system", "content": task}, {"role": "user", "content": prompt}],
            temperature=0.7,
            max_tokens=tokens,
        )
        return recorder.sample(response).choices[0].message.content or ""

    def summarize(recorder: Recorder) -> str:
        return say(
            recorder, "Summarize the invoice in one short sentence that gives the balance due.", text, 60
        )

    def decide(recorder: Recorder, summary: str) -> int:
        answer = say(recorder, "Reply with only the balance due, as a number.", summary, 30)
        return int(re.findall(r"\d+", answer.replace(",", ""))[0])

    paid = trials.play(arb, summarize, decide, lambda amount: amount == due)
    print(f"{trials.label}: {due} is due, and {paid} is paid", file=sys.stderr)


def main(count: str, address: str = "localhost:7470") -> None:
    draw, client = random.Random(1), OpenAI(max_retries=0)
    ways = (
        Trials("One summary, taken on trust", trusted=True, max_calls=7),
        Trials("Three lanes", max_calls=7),
    )
    with Arbiter(address, workflow="live-lanes") as arb:
        for _ in range(int(count)):
            text, due = invoice(draw)
            for trials in ways:
                play(arb, client, trials, text, due)
    print(HEADER, *(each.row() for each in ways), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
