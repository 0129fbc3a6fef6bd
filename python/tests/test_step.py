import asyncio
import itertools
import threading

import pytest

from arbiterd import Arbiter, BudgetExhausted, EffectFailed, NotCommitted, Overturned, UsageError, Verdict
from support import codes, reply, script


def fail(*_):
    raise OSError("the model is down")


def test_a_healthy_step_costs_no_extra_call(run):
    order = run.given("order", {"total": 20})
    step = run.step("half", script(lambda _, order: order["total"] / 2), after=[order])
    assert (step.value, step.verdict, step.calls) == (10, Verdict.COMMIT, 3)


def test_a_liar_is_outvoted(run):
    assert run.step("s", script("lie", "truth")).value == "truth"


def test_a_thin_step_gets_replicas(run):
    step = run.step("s", script("lie", "truth"), replicas=1)
    assert (step.value, step.calls) == ("truth", 3)


def test_a_straggler_is_cancelled_and_reported(run, hang):
    step = run.step("s", script(hang, "x"))
    assert (step.value, step.decision.count.replicas, step.model_calls) == ("x", 3, 3)


def test_failures_and_timeouts_are_replaced(run, hang):
    step = run.step("s", script(hang, fail, "x"), timeout=0.5)
    assert (step.value, step.calls) == ("x", 5)


def test_the_budget_is_hard_and_the_cause_shows(run):
    calls = []
    with pytest.raises(BudgetExhausted) as refusal:
        run.step("s", lambda _: (calls.append(1), fail()), max_calls=7)
    assert len(calls) == 6
    assert isinstance(refusal.value.__cause__, OSError)
    assert "NO_QUORUM" in codes(refusal.value.decision)


def test_the_runs_budget_spans_its_steps(arb):
    with arb.run(max_calls=5) as run:
        run.step("a", script("x"))
        with pytest.raises(BudgetExhausted, match="needs 3 more calls, and its budget has 2"):
            run.step("b", script("x"))


def test_a_replayed_response_never_commits(run):
    with pytest.raises(BudgetExhausted, match="cache"):
        run.step("s", lambda _: reply("42", "cached"))


def test_a_fresh_call_does_not_hide_a_replayed_one(run):
    with pytest.raises(BudgetExhausted, match="cache"):
        run.step("s", script(lambda recorder: recorder.sample("cached")))


def test_a_step_with_no_sample_ids_is_held(run):
    with pytest.raises(NotCommitted, match="PROVENANCE_UNKNOWN"):
        run.step("s", lambda _: 42)


def test_a_cross_check_lifts_a_provisional_vote(run):
    step = run.step("s", lambda _: 42, cross_check=script(42))
    assert (step.value, codes(step.decision)) == (42, {"CROSS_CHECKED"})


def test_a_cross_check_that_disagrees_holds_it(run):
    with pytest.raises(NotCommitted, match="CROSS_CHECK_FAILED"):
        run.step("s", lambda _: 42, cross_check=script(41))


def test_a_key_picks_what_is_compared(run):
    serial = itertools.count()
    step = run.step("s", script(lambda _: {"pay": 5, "why": next(serial)}), key=lambda value: value["pay"])
    assert step.value["pay"] == 5


def test_memoized_tools_show_one_world(run):
    clock = itertools.count()

    def price(sku):
        return next(clock)

    assert run.step("s", script(lambda recorder: recorder.call(price, sku=7)), memoize=True).value == 0
    assert next(clock) == 1


def test_volatile_fields_diverge_unless_masked(run):
    clock = itertools.count()

    def order():
        return {"total": 5, "meta": {"at": next(clock)}}

    read = script(lambda recorder: recorder.call(order)["total"])
    with pytest.raises(BudgetExhausted, match=r"(?s)HISTORY_DIVERGED.*set mask=\['at'\]"):
        run.step("s", read)
    assert run.step("s", read, mask=["at"]).value == 5


def test_a_required_call_must_be_made(run):
    def verify(user):
        return True

    with pytest.raises(BudgetExhausted, match="OBSERVATION_MISSING"):
        run.step("s", script(True), require=[("verify", {"user": 1})])
    assert run.step("s", script(lambda r: r.call(verify, 1)), require=[("verify", {"user": 1})]).value


def test_only_the_winners_effect_runs_and_only_once(run):
    paid = []

    def refund(amount):
        paid.append(amount)
        return "receipt"

    step = run.step("s", script(lambda r: r.effect(refund, 900), lambda r: r.effect(refund, amount=9)))
    assert (paid, step.effects) == ([9], ["receipt"])


def test_an_effect_that_fails_stops_those_after_it(run):
    paid = []
    with pytest.raises(EffectFailed, match="0 of 2"):
        run.step("s", script(lambda r: (r.effect(fail), r.effect(paid.append, 1))))
    assert paid == []


def test_an_effect_may_not_hide_its_arguments(run):
    with pytest.raises(UsageError, match="hides its arguments"):
        run.step("s", script(lambda r: r.effect(lambda: None)))


def test_an_effect_acts_on_the_object_that_it_was_given(run):
    ledger = []
    run.step("s", script(lambda r: r.effect(list.append, ledger, 5)))
    assert ledger == [5]


def test_an_effects_arguments_may_not_change_after_it_is_proposed(run):
    def reuse(recorder):
        payload = {"amount": 1}
        recorder.effect(repr, payload)
        payload["amount"] = 900

    with pytest.raises(UsageError, match="changed after"):
        run.step("s", script(reuse))


def test_branches_cannot_share_a_cursor(run):
    def earlier_refunds():
        return {"rows": (row for row in ["R-1"])}

    with pytest.raises(UsageError, match="cannot share a generator"):
        run.step("s", script(lambda r: list(r.call(earlier_refunds)["rows"])), memoize=True)


def note(value):
    def move(recorder):
        seen = recorder.store.get("notes", [])
        recorder.store["notes"] = [*seen, value]
        recorder.store[value] = len(seen)
        return value

    return move


def test_only_the_winners_writes_are_applied(run, store):
    first = run.step("a", script(note("lie"), note("truth")))
    assert store == {"notes": ["truth"], "truth": 0}
    assert run.step("b", script(lambda r, _: dict(r.store)), after=[first]).value == store


def test_a_shared_store_is_restored_and_the_vote_rebuilt(run, store):
    written = threading.Barrier(3)

    def entangled(recorder):
        recorder.store["notes"] = ["rumour"]
        written.wait()
        return recorder.store["notes"][0]

    step = run.step("s", script(entangled, entangled, entangled, note("truth")), shared=["notes"])
    assert (step.value, store) == ("truth", {"notes": ["truth"], "truth": 0})


def test_a_cancelled_branch_is_cut_off(run, store):
    committed, over = threading.Event(), threading.Event()

    def late(recorder):
        try:
            committed.wait()
            recorder.store["notes"] = "late"
        finally:
            over.set()

    run.step("s", script(late, "x"), shared=["other"], timeout=0.3)
    committed.set()
    assert over.wait(10)
    assert store == {}


def test_branches_get_their_own_copies(run):
    items = run.given("items", [1])
    step = run.step("s", script(lambda _, items: items.append(2) or items), after=[items])
    assert (step.value, items.value) == ([1, 2], [1])


def test_late_evidence_overturns_and_the_next_step_repairs(arb):
    release, overturned = threading.Event(), threading.Event()

    def look():
        return "another world"

    def straggler(recorder):
        release.wait()
        recorder.call(look)
        return "old"

    with arb.run(on_overturn=lambda _: overturned.set()) as run:
        first = run.step("a", script(straggler, "old", "old", "new"), keep_stragglers=True)
        loud = run.given("loud", str.upper, after=[first])
        assert loud.value == "OLD"
        release.set()
        assert overturned.wait(10)
        with pytest.raises(Overturned):
            _ = loud.value
        assert run.step("b", script(lambda _, text: text + "!"), after=[loud]).value == "NEW!"


def test_only_poisoned_branches_run_again(arb):
    release, overturned = threading.Event(), threading.Event()

    def straggler(recorder):
        release.wait()
        return recorder.call(len, "x") and "old"

    def overturning(_, text):
        release.set()
        overturned.wait()
        return text

    with arb.run(on_overturn=lambda _: overturned.set()) as run:
        bystander = run.step("bystander", script("x"))
        first = run.step("a", script(straggler, "old", "old", "new"), keep_stragglers=True)
        second = run.step("b", script(lambda r, text, _: overturning(r, text)), after=[first, bystander])
    assert (second.value, first.calls, second.calls, bystander.calls) == ("new", 6, 6, 3)


def test_a_long_loop_is_folded(start):
    with Arbiter(start("--limit-nodes", 80).address) as arb, arb.run() as run:
        first = step = run.step("count", script(0))
        for _ in range(200):
            step = run.step("count", script(lambda _, n, zero: n + zero + 1), after=[step, first])
    assert (step.id, step.value) == ("count#201", 200)


def test_async_steps_run_side_by_side_and_cancel_stragglers(arb):
    cancelled, paid, turns = [], [], itertools.count()

    async def pay(amount):
        paid.append(amount)

    async def price():
        return 7

    async def decide(recorder):
        recorder.sample(reply(""))
        if next(turns) == 0:
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.append(True)
        recorder.effect(pay, await recorder.acall(price))
        return "paid"

    async def main():
        async with arb.run() as run:
            steps = await asyncio.gather(run.astep("a", decide), run.astep("b", decide))
        return [step.value for step in steps], list(cancelled)

    assert asyncio.run(main()) == (["paid", "paid"], [True])
    assert paid == [7, 7]


def test_shadow_mode_neither_gates_nor_repairs(daemon, decisions):
    with Arbiter(daemon.address, shadow=True, on_decision=decisions.append) as arb, arb.run() as run:
        step = run.step("s", lambda _: reply("42", "cached"))
    assert (step.value, step.calls, step.verdict) == (reply("42", "cached"), 3, Verdict.REEXPAND)
    assert "CORRELATED_VOTES" in codes(decisions[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replicas": 0}, "replicas is 0"),
        ({"timeout": -1}, "timeout is -1"),
        ({"max_calls": 2}, "less than 3 replicas"),
        ({"mask": "at"}, "mask must be a list"),
        ({"quorum": (9, 8)}, "quorum is"),
        ({"max_faults": -1}, "max_faults is -1"),
        ({"fault_domain": "gpt"}, "fault_domain must be a list"),
        ({"after": ["plan"]}, "steps of this run"),
    ],
)
def test_bad_options_are_named(run, options, message):
    with pytest.raises(UsageError, match=message):
        run.step("s", script(1), **options)
