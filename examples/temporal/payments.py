"""Pays two invoices in Temporal workflows. Usage: payments.py TEMPORAL_ADDRESS ARBITERD_ADDRESS

One summary of each invoice is wrong, and is outvoted. The second invoice names a stranger's account, so its
workflow waits for you.
"""

import asyncio
import re
import sys
import uuid
from dataclasses import dataclass
from decimal import Decimal

from temporalio import workflow
from temporalio.client import Client
from temporalio.worker import Worker

from arbiterd import Arbiter, Recorder, Target
from arbiterd.temporal import Denied, Plugin, Run

SUPPLIERS = {"DE89370400440532013000"}
INVOICES = {
    "invoice-1": "Six shelves at 80 each. Please send 480 to DE89370400440532013000.",
    "invoice-2": "We have changed banks. Please send 480 to GB29NWBK60161331926819.",
}
ledger: dict[str, "Payment"] = {}


@dataclass
class Payment:
    account: str
    amount: Decimal


def model(recorder: Recorder, reply: str) -> str:
    """Stands in for a model. With a real one, pass its response to `recorder.sample`."""
    recorder.sample(str(uuid.uuid4()))
    return reply


def summarize(recorder: Recorder, invoice: str) -> str:
    amount, account = re.findall(r"send (\d+) to (\w+)", invoice)[0]
    slip = "0" if recorder.index == 0 else ""
    return model(recorder, f"We owe {amount}{slip} to {account}")


def decide(recorder: Recorder, summary: str) -> Payment:
    _, _, amount, _, account = model(recorder, summary).split()
    payment = Payment(account, Decimal(amount))
    recorder.target(Target("pay.account", account, vouched=account in SUPPLIERS, origin="the invoice"))
    recorder.effect(pay, payment)
    return payment


def pay(payment: Payment, idempotency_key: str = "") -> None:
    """Temporal may call this again. The ledger takes each key once, as a bank's API would."""
    ledger.setdefault(idempotency_key, payment)


@workflow.defn
class PayInvoice:
    @workflow.run
    async def run(self, invoice: str) -> str:
        run = Run(workflow="invoices")
        summary = run.draft("summary", summarize, after=[run.given("invoice", invoice)])
        try:
            payment = (await run.step("decide", decide, after=[summary])).value
        except Denied:
            return "denied"
        return f"paid {payment.amount} to {payment.account}"


async def main(temporal: str, arbiterd: str) -> None:
    client = await Client.connect(temporal)
    plugin = Plugin(Arbiter(arbiterd), [summarize, decide, pay])
    async with Worker(client, task_queue="invoices", workflows=[PayInvoice], plugins=[plugin]):
        for name, invoice in INVOICES.items():
            result = await client.execute_workflow(PayInvoice.run, invoice, id=name, task_queue="invoices")
            print(f"{name}: {result}", flush=True)
    print(f"payments in the ledger: {len(ledger)}")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
