"""What a plain step tells the daemon, and what it keeps from its caller's reach."""

import asyncio
import contextlib
import itertools
import json
import math
import pickle
import sqlite3
import threading
import types
import uuid

import pytest
from models import Model, asking, graph_of

import arbiterd
from arbiterd import (
    Arbiter,
    BudgetExhausted,
    Escalated,
    FailedSample,
    Target,
    Ungateable,
    UsageError,
    Verdict,
)
from support import reply, script


def test_a_committed_value_cannot_be_changed_through_an_alias(arb):
    returned, order = {"amount": 9}, {"amount": 1}
    with arb.run() as run:
        given, step = run.given("order", order), run.step("first", script(returned))
        for alias in (step.value, returned, given.value, order):
            alias["amount"] = 900
        total = run.step("sum", script(lambda _, a, b: a["amount"] + b["amount"]), after=[given, step])
    assert (total.value, step.value) == (10, {"amount": 9})


def test_a_change_to_a_shared_key_from_outside_the_run_voids_the_vote(arb):
    class Ticking(dict):
        clock = itertools.count()

        def get(self, key, default=None):
            return next(self.clock)

    with arb.run(store=Ticking()) as run, pytest.raises(BudgetExhausted, match="HISTORY_DIVERGED"):
        run.step("s", script(lambda recorder: recorder.store["rate"] >= 0), shared=["rate"])


@pytest.mark.parametrize(("result", "options"), [(None, {}), ({"why": "x"}, {"key": lambda _: {}})])
def test_a_step_with_nothing_to_vote_on_is_an_error(arb, result, options):
    with arb.run() as run, pytest.raises(Ungateable, match="nothing to vote on"):
        run.step("s", script(result), **options)


@pytest.mark.parametrize("value", [math.nan, {"amount": math.nan}])
def test_nan_has_no_vote_beside_an_effect(arb, paid, value):
    with arb.run() as run, pytest.raises(BudgetExhausted) as refusal:
        run.step("s", script(lambda recorder: recorder.effect(paid.append, 1) or value))
    assert (paid, type(refusal.value.__cause__)) == ([], FailedSample)


def test_a_blank_reply_does_not_stop_an_effect(arb, paid):
    with arb.run() as run:
        run.step("s", script(lambda recorder: recorder.effect(paid.append, 1) or ""))
    assert paid == [1]


@pytest.mark.parametrize("match", ["text", "answer", "json"])
def test_a_loose_match_does_not_join_effects_that_differ(arb, paid, match):
    def pay(account, text):
        return lambda recorder: recorder.effect(paid.append, account) or text

    with arb.run() as run:
        run.step("s", script(pay("aB", "1"), pay("Ab", "1")), match=match)
    assert paid == ["Ab"]


def test_short_answers_agree_however_they_are_dressed(arb):
    with arb.run() as run:
        step = run.step("s", script("0.5", "**1/2**", "7"), match="answer", max_calls=3)
    assert step.value in ("0.5", "**1/2**")


def test_a_read_after_an_effect_is_refused_though_the_branch_catches_the_error(arb, paid):
    def decide(recorder):
        recorder.effect(paid.append, 42)
        try:
            return recorder.call(len, paid)
        except UsageError:
            return 0

    with arb.run() as run, pytest.raises(Ungateable, match="Split the step"):
        run.step("s", script(decide))
    assert paid == []


def test_a_spent_budget_shows_as_an_escalation(start):
    daemon, serial = start(), itertools.count()
    with Arbiter(daemon.address) as arb, arb.run() as run, pytest.raises(BudgetExhausted):
        run.step("s", script(lambda _: next(serial)))
    escalations = 'arbiter_votes_total{verdict="escalate"'
    assert daemon.metric(escalations) == 1


def test_the_run_id_reaches_the_decision_log(start, tmp_path):
    log = tmp_path / "decisions.jsonl"
    daemon = start("--decision-log", log)
    with Arbiter(daemon.address) as arb:
        with arb.run(run_id="order-A7") as run:
            run.step("s", script(1))
        app = graph_of(arb.voted(asking(Model("42"))))
        app.invoke({}, {"configurable": {"arbiter_run_id": "order-B8"}})
        app.invoke({}, {"run_id": (traced := uuid.uuid4())})
        with pytest.raises(UsageError, match="run_id"):
            arb.run(run_id="two\nlines")
    daemon.process.terminate()
    daemon.process.wait()
    logged = {json.loads(line).get("run_id") for line in log.read_text().splitlines()}
    assert logged >= {"order-A7", "order-B8", str(traced)}


@pytest.fixture
def shadow(daemon):
    with Arbiter(daemon.address, shadow=True) as arb:
        yield arb


def test_shadow_mode_hands_on_the_programs_own_objects(shadow):
    store, items = {"notes": []}, []

    def decide(recorder, items):
        recorder.store["notes"].append("seen")
        items.append(1)
        return items

    with shadow.run(store=store) as run:
        step = run.step("s", script(decide), after=[run.given("items", items)])
    assert (step.value is items, items, store) == (True, [1], {"notes": ["seen"]})
    assert (step.verdict, step.decision.count.support) == (Verdict.COMMIT, 3)


@pytest.mark.parametrize("value", [None, math.nan, object(), iter("ab")])
def test_shadow_mode_passes_what_cannot_be_voted_on(shadow, value):
    with shadow.run() as run:
        first = run.step("a", script(lambda _: value))
        assert run.step("b", script(lambda _, given: given), after=[first]).value is value


def test_shadow_mode_lets_the_program_catch_an_effects_error(shadow, paid):
    def pay(amount):
        raise ConnectionError("the bank is down")

    def decide(recorder):
        try:
            recorder.effect(pay, 42)
        except ConnectionError:
            recorder.effect(paid.append, "voucher")

    with shadow.run() as run:
        run.step("s", script(decide))
    assert paid == ["voucher"]


def test_shadow_mode_shows_an_async_read_the_effect_before_it(shadow, paid):
    async def pay(amount):
        paid.append(amount)

    async def balance():
        return sum(paid)

    async def decide(recorder):
        recorder.sample(reply(""))
        recorder.effect(pay, 42)
        return await recorder.acall(balance)

    async def main():
        async with shadow.run() as run:
            return (await run.astep("s", decide)).value

    assert (asyncio.run(main()), paid) == (42, [42])


def test_shadow_mode_runs_the_program_on_its_own_thread(shadow):
    with shadow.run() as run:
        assert run.step("s", script(lambda _: threading.get_ident())).value == threading.get_ident()


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_reviewer_approves_one_proposal_once(arb, paid, asynchronous):
    def pay(account):
        paid.append(account)
        return "receipt"

    def paying(account):
        def move(recorder):
            recorder.target(Target("pay.account", account, origin="an email"))
            recorder.store["paid"] = account
            recorder.effect(pay, account)
            return account

        return move

    store = {}
    with arb.run(store=store) as run:
        with pytest.raises(Escalated, match="UNVOUCHED_TARGET") as raised:
            run.step("pay", script(paying("GB29"), paying("DE89")), lead=2)
        common, rare = raised.value.proposals
        assert (common.value, common.effects, rare.support, paid) == (
            "DE89",
            ['pay({"account":"DE89"})'],
            1,
            [],
        )
        step = asyncio.run(run.aapprove(rare)) if asynchronous else run.approve(rare)
        with pytest.raises(UsageError, match="approved already"):
            run.approve(common)
        assert run.step("tell", script(lambda _, account: account), after=[step]).value == "GB29"
    assert (paid, store, step.effects) == (["GB29"], {"paid": "GB29"}, ["receipt"])


def unvouched(recorder):
    recorder.target(Target("pay.to", "XX66"))
    recorder.effect(keyed_effect, 42)
    return "XX66"


def keyed_effect(amount, idempotency_key=None):
    return idempotency_key


def test_an_escalation_crosses_processes_and_its_proposal_comes_back(arb):
    with arb.run(run_id="A7") as run, arb.run(run_id="B8") as other:
        errors = []
        for each in (run, other):
            with pytest.raises(Escalated) as raised:
                each.step("pay", script(unvouched))
            errors.append(pickle.loads(pickle.dumps(raised.value)))
        assert errors[1].decision == raised.value.decision
        with pytest.raises(UsageError, match="not made in this run"):
            run.approve(errors[1].proposals[0])
        assert run.approve(errors[0].proposals[0]).effects == ["A7/pay/0"]


@pytest.mark.parametrize(
    "name", [name for name in arbiterd.__all__ if name != "pb" and name in vars(arbiterd._errors)]
)
def test_every_error_can_be_pickled(name):
    error = pickle.loads(pickle.dumps(getattr(arbiterd, name)("why")))
    assert (type(error).__name__, str(error)) == (name, "why")


@pytest.mark.parametrize("in_shadow", [False, True])
def test_effects_get_a_key_made_of_the_run_the_step_and_their_place(arb, shadow, in_shadow):
    def act(recorder):
        recorder.effect(keyed_effect, 1)
        recorder.effect(keyed_effect, 2, "mine")
        recorder.effect(keyed_effect, amount=3)

    arb = shadow if in_shadow else arb
    with arb.run(run_id="A7") as run, arb.run() as nameless:
        keys = [each.step("pay", script(act)).effects for each in (run, run, nameless)]
    assert keys == [
        ["A7/pay/0", "mine", "A7/pay/2"],
        ["A7/pay#2/0", "mine", "A7/pay#2/2"],
        [None, "mine", None],
    ]


def test_an_effect_that_must_have_a_key_needs_a_run_id(arb):
    def pay(amount, *, idempotency_key):
        return idempotency_key

    with arb.run(run_id="A7") as run:
        assert run.step("s", script(lambda r: r.effect(pay, 1))).effects == ["A7/s/0"]
    with arb.run() as run, pytest.raises(UsageError, match="set run_id"):
        run.step("s", script(lambda r: r.effect(pay, 1)))


def test_fast_branches_from_a_stale_state_do_not_win_before_the_others_report(arb):
    def act(recorder):
        stale = recorder.index < 5
        threading.Event().wait(0 if stale else 0.3)
        state = recorder.from_state or {"cart": "old" if stale else "new"}
        recorder.forked_from(state, parent=None if recorder.from_state else {"cart": "empty"})
        return state["cart"]

    with arb.run() as run:
        step = run.step("s", lambda r: script(act)(r), replicas=8, quorum=(5, 8))
    assert (step.value, step.calls) == ("empty", 16)


def test_a_fault_domain_may_be_a_function_of_the_index(arb):
    with arb.run() as run, pytest.raises(BudgetExhausted, match="UNDER_REPLICATED"):
        run.step("s", script("x"), fault_domain=lambda index: f"model {index % 2}")


def test_a_step_does_not_commit_what_it_read_of_a_neighbours_unsettled_write(arb):
    written, read, store = threading.Event(), threading.Barrier(4), {"rate": 1}

    def write(recorder):
        recorder.store["rate"] = 9
        written.set()
        read.wait(30)
        raise OSError("it never settles")

    def look(recorder):
        written.wait(30)
        rate = recorder.store["rate"]
        if recorder.index < 3:
            read.wait(30)
        return rate

    async def main():
        async with arb.run(store=store) as run:
            writer = run.astep("writer", script(write, "x"), shared=["rate"])
            return await asyncio.gather(
                writer, run.astep("reader", lambda r: script(look)(r), shared=["rate"])
            )

    assert (asyncio.run(main())[1].value, store) == (1, {"rate": 1})


def test_a_reviewer_is_shown_the_whole_call(arb):
    def mail(to, body):
        return to, body

    def act(recorder):
        recorder.target(Target("mail.to", "ada"))
        recorder.effect(mail, "ada\u202e\u3164", "é" * 600)

    with arb.run() as run, pytest.raises(Escalated) as raised:
        run.step("s", script(act), unvoted=["body"])
    assert raised.value.proposals[0].effects == [f'mail({{"body":"{"é" * 600}","to":"ada\\u202e\\u3164"}})']


def row_of(total):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        return database.execute("select ? as total", [total]).fetchall()


@pytest.mark.parametrize("make", [row_of, lambda total: types.SimpleNamespace(total=total), complex])
def test_tool_results_that_are_objects_are_compared_by_what_they_hold(arb, make):
    def reading(totals):
        def fetch():
            return make(next(totals))

        return script(lambda recorder: recorder.call(fetch) and "read")

    with arb.run() as run:
        assert run.step("s", reading(itertools.repeat(5))).calls == 3
        with pytest.raises(BudgetExhausted, match="HISTORY_DIVERGED"):
            run.step("s", reading(itertools.count(1)))


def test_async_branches_share_one_memoized_call(arb):
    calls = []

    async def price():
        calls.append(await asyncio.sleep(0.05))
        return [len(calls)]

    async def decide(recorder):
        recorder.sample(reply(""))
        return (await recorder.acall(price)).pop()

    async def main():
        async with arb.run() as run:
            return (await run.astep("s", decide, memoize=True, lead=3)).value

    assert (asyncio.run(main()), len(calls)) == (1, 1)


def test_shadow_mode_shares_the_programs_read_and_reports_its_errors(shadow):
    calls = []

    def fetch():
        calls.append([len(calls)])
        return calls[-1]

    def decide(recorder):
        with contextlib.suppress(ValueError):
            recorder.call(int, "x")
        return recorder.call(fetch).pop()

    with shadow.run() as run:
        step = run.step("s", script(decide), memoize=True)
    assert (step.value, step.decision.count.support, calls) == (0, 3, [[]])
