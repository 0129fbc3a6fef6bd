"""A task graph that maps over documents, reduces, decides and acts.

    document -- summary -- amount --+
    document -- summary -- amount --+-- statement -- payment -- letter
    document -- summary -- amount --+

Summaries, the statement and the letter are free text, so they are drafts. The scripted model gets one of each
wrong. The right sum is paid all the same, once, and the right letter is sent.

Usage: python examples/python/invoices.py [ADDRESS]
"""

import re
import sys

from chat import chat_model

from arbiterd import Arbiter, Recorder, pb

DOCUMENTS = {
    "invoice-17": "Nordlys AS, invoice 17. Twelve lamps at 50 each, less a deposit of 120. Balance due: 480",
    "invoice-21": "Nordlys AS, invoice 21. Fitting, five hours at 70. Balance due: 350",
    "credit-3": "Nordlys AS, credit note 3. Two lamps arrived broken. Balance due: -100",
}
SUMMARIZE = "Summarize this document in one sentence that ends with the balance due."
EXTRACT = "Reply with only the balance due, as a whole number. A credit is negative."
RECONCILE = "These are one supplier's balances. Write a short statement that ends with their sum."
DECIDE = "Reply with only the sum that this statement says we owe, as a whole number."
WRITE = "Write two sentences that tell Nordlys AS that we have paid them this sum."
CHECK = "Does this letter give the sum that was paid, and no other? Reply yes or no."


def numbers(text: str) -> list[int]:
    return [int(each.replace(",", "")) for each in re.findall(r"-?\d+(?:,\d{3})*", text)]


def script(task: str, text: str, branch: int) -> str:
    found, slip = numbers(text), 10 if branch == 0 else 1
    if task == SUMMARIZE:
        return f"Nordlys has billed us, and the balance is {found[-1] * (slip if 'lamps at' in text else 1)}."
    if task == RECONCILE:
        return f"Taken together, the documents come to {sum(found) + (100 if branch == 1 else 0)}."
    if task == WRITE:
        return f"Dear Nordlys, we have paid you {found[0] * slip}. Thank you for the lamps."
    if task == CHECK:
        return "yes" if len(set(found)) == 1 else "no"
    return str(found[-1])


chat = chat_model(script)


def pay(amount: int, idempotency_key: str = "") -> str:
    print(f"pay({amount}) is carried out")
    return "T-1"


def summarize(recorder: Recorder, document: str) -> str:
    return chat(recorder, SUMMARIZE, document)


def extract(recorder: Recorder, summary: str) -> int:
    return numbers(chat(recorder, EXTRACT, summary))[-1]


def reconcile(recorder: Recorder, *amounts: int) -> str:
    return chat(recorder, RECONCILE, "\n".join(map(str, amounts)))


def decide(recorder: Recorder, statement: str) -> int:
    total = numbers(chat(recorder, DECIDE, statement))[-1]
    if total > 0:
        recorder.effect(pay, total)
    return total


def write(recorder: Recorder, total: int) -> str:
    return chat(recorder, WRITE, str(total))


def is_faithful(recorder: Recorder, letter: str, total: int) -> bool:
    return chat(recorder, CHECK, f"Paid: {total}\nLetter: {letter}").strip().lower().startswith("yes")


def show(decision: pb.Decision) -> None:
    count = decision.count
    print(f"{decision.node_id}: {pb.Verdict.Name(decision.verdict)}, {count.support} of {count.replicas}")


def main(address: str = "localhost:7470") -> None:
    with Arbiter(address, workflow="invoices", on_decision=show) as arb, arb.run() as run:
        amounts = []
        for name, text in DOCUMENTS.items():
            summary = run.draft(f"{name}.summary", summarize, after=[run.given(name, text)])
            # A vote on each document's amount ends its lanes, so one bad summary spoils no later lane.
            amounts.append(run.step(f"{name}.amount", extract, after=[summary]))
        statement = run.draft("statement", reconcile, after=amounts)
        payment = run.step("payment", decide, after=[statement])
        print(run.draft("letter", write, after=[payment], check=is_faithful).value)


if __name__ == "__main__":
    main(*sys.argv[1:])
