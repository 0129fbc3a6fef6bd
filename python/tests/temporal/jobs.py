"""The workflows that the worker processes run."""

import asyncio
import contextlib
import functools
import operator
import os
import sqlite3
import time
import uuid
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

from temporalio import activity, workflow

with workflow.unsafe.imports_passed_through():
    from arbiterd import Target
    from arbiterd.temporal import Denied, Run


@dataclass(frozen=True)
class Payment:
    account: str
    amount: Decimal


def folder():
    return Path(os.environ["JOBS_FOLDER"])


def ledger(place):
    books = sqlite3.connect(place / "ledger.db", isolation_level=None, timeout=30)
    books.execute("create table if not exists payments (key primary key, account, amount)")
    books.execute("create table if not exists attempts (key, account, amount)")
    return contextlib.closing(books)


def pause(point):
    """If a test has armed this point, the first to pass it says which process it is in, and waits there."""
    with contextlib.suppress(FileNotFoundError):
        mine = (folder() / f"armed.{point}").rename(folder() / f"paused.{os.getpid()}")
        while mine.exists():
            time.sleep(0.05)


def summarize(recorder, invoice):
    pause("draft")
    recorder.sample(str(uuid.uuid4()))
    return f"{invoice}, in wording {recorder.index}"


def decide(recorder, summary):
    pause("branch")
    recorder.sample(str(uuid.uuid4()))
    amount, _, account = summary.split(",")[0].split()
    payment = Payment(account, Decimal(amount))
    recorder.target(Target("pay.account", account, vouched=account == "DE89", origin="the invoice"))
    recorder.effect(pay, payment)
    return payment


def pay(payment, idempotency_key):
    pause("before the effect")
    row = (idempotency_key, payment.account, str(payment.amount))
    with ledger(folder()) as books:
        books.execute("insert into attempts values (?, ?, ?)", row)
        books.execute("insert or ignore into payments values (?, ?, ?)", row)
    pause("after the effect")
    return "receipt"


def decide_to_mail(recorder):
    recorder.sample(str(uuid.uuid4()))
    recorder.effect(mail, "DE89")


def mail(account):
    with ledger(folder()) as books:
        books.execute("insert into attempts values ('', ?, '')", [account])
    pause("after the effect")


def extract(recorder, document, *earlier):
    recorder.sample(str(uuid.uuid4()))
    return len(document)


@activity.defn
async def extract_ungated(document: str) -> int:
    return await asyncio.to_thread(len, document)


@workflow.defn
class PayInvoice:
    @workflow.run
    async def run(self, invoice: str) -> str:
        run = Run(workflow="invoices", heartbeat=4)
        summary = run.draft("summary", summarize, after=[run.given("invoice", invoice)])
        try:
            step = await run.step("decide", decide, after=[summary])
        except Denied:
            return "denied"
        assert isinstance(step.value, Payment)
        return f"{step.value.amount} to {step.value.account}: {step.effects}"


@workflow.defn
class Mail:
    @workflow.run
    async def run(self) -> None:
        await Run(heartbeat=4).step("mail", decide_to_mail)


def quote(recorder, amount=480):
    recorder.sample(str(uuid.uuid4()))
    return {"amount": amount, "wording": recorder.index}


@workflow.defn
class Unnamed:
    @workflow.run
    async def run(self, field: str) -> list:
        run, day = Run(), date(2026, 1, 2)
        steps = await asyncio.gather(
            run.step("closure", quote, key=lambda answer: answer[field]),
            run.step("getter", quote, key=operator.itemgetter(field)),
            run.step("partial", functools.partial(quote, amount=490), key=lambda answer: answer["amount"]),
        )
        return [*(each.value[field] for each in steps), (await run.given("day", lambda: str(day))).value]


def documents(count, size):
    return [f"{number:06}".ljust(size, ".") for number in range(count)]


@workflow.defn
class GatedMap:
    @workflow.run
    async def run(self, count: int, size: int) -> int:
        run = Run(workflow="map", heartbeat=60)
        given = [run.given("document", each) for each in documents(count, size)]
        steps = await asyncio.gather(*(run.step("extract", extract, after=[each]) for each in given))
        return sum(step.value for step in steps)


@workflow.defn
class GatedChain:
    @workflow.run
    async def run(self, count: int, size: int) -> int:
        run, earlier = Run(workflow="chain", heartbeat=60), []
        for each in documents(count, size):
            earlier = [await run.step("extract", extract, after=[run.given("document", each), *earlier])]
        return count * earlier[0].value


@workflow.defn
class UngatedMap:
    @workflow.run
    async def run(self, count: int, size: int) -> int:
        limit = timedelta(minutes=5)
        thrice = [each for each in documents(count, size) for _ in range(3)]
        calls = (
            workflow.execute_activity(extract_ungated, each, start_to_close_timeout=limit) for each in thrice
        )
        return sum(await asyncio.gather(*calls)) // 3


WORKFLOWS = [PayInvoice, Mail, Unnamed, GatedMap, GatedChain, UngatedMap]
FUNCTIONS = [summarize, decide, pay, decide_to_mail, mail, extract, quote]
