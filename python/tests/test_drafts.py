"""Drafts, lanes and checks. The conformance cases hold the rules that both clients share."""

import asyncio
import itertools
import json
import random
import threading
import uuid

import pytest
from langchain_core.caches import InMemoryCache
from models import Model

from arbiterd import Arbiter, BudgetExhausted, Escalated, Target, Ungateable, Unprovable, UsageError, Verdict
from arbiterd._transport.connection import Connection
from support import codes, reply, script


@pytest.fixture
def run(arb):
    with arb.run() as run:
        yield run


def summarize(recorder, amount=480):
    recorder.sample(reply(""))
    return f"{amount} is owed, in wording {uuid.uuid4().hex}."


def decide(recorder, *summaries):
    recorder.sample(reply(""))
    return sum(int(each.split()[0]) for each in summaries)


def first_is_faulty(recorder):
    return summarize(recorder, 4800 if recorder.index == 0 else 480)


def test_a_draft_is_mapped_over_a_list_with_a_bound_on_what_runs_at_once(run):
    lock, running, most = threading.Lock(), set(), []

    def counted(recorder, amount):
        with lock:
            running.add(recorder)
            most.append(len(running))
        threading.Event().wait(0.05)
        running.remove(recorder)
        return summarize(recorder, amount * 10 if (amount, recorder.index) == (7, 1) else amount)

    drafts = [run.draft("summary", counted, after=[run.given("document", n)]) for n in range(200)]
    step = run.step("total", decide, after=drafts)
    assert (step.value, step.calls, len(most)) == (sum(range(200)), 3, 600)
    assert max(most) <= 96


def test_a_chain_of_drafts_may_be_longer_than_the_stack_is_deep(run):
    draft = run.draft("summary", first_is_faulty)
    for _ in range(1100):
        draft = run.draft("copy", lambda _, text: text, after=[draft])
    assert run.step("decide", decide, after=[draft]).value == 480


def test_a_wide_vote_gets_a_draft_for_each_voter(run):
    summary = run.draft("summary", summarize)
    assert (run.step("decide", decide, after=[summary], replicas=16).value, summary.calls) == (480, 16)


def test_steps_that_run_side_by_side_share_async_drafts(arb):
    async def write(recorder):
        await asyncio.sleep(0.01)
        return first_is_faulty(recorder)

    async def main():
        async with arb.run() as run:
            summary = run.draft("summary", write)
            steps = await asyncio.gather(*(run.astep("decide", decide, after=[summary]) for _ in range(8)))
            return [(step.id, step.value) for step in steps], summary.calls

    ids = ["decide", *(f"decide#{n}" for n in range(2, 9))]
    assert asyncio.run(main()) == ([(each, 480) for each in ids], 3)


def test_a_draft_that_hangs_is_written_again(run, hang):
    summary = run.draft("summary", lambda r: hang() if r.index == 0 else summarize(r), timeout=1)
    assert (run.step("decide", decide, after=[summary]).value, summary.calls) == (480, 4)


def test_a_floor_overrules_a_draft_that_is_taken_on_trust(start, tmp_path):
    (tmp_path / "file").write_text("workflows: {strict: {floor: {max_faults: 2}}}")
    with Arbiter(start("--config", tmp_path / "file").address, workflow="strict") as arb, arb.run() as run:
        summary = run.draft("summary", first_is_faulty, max_faults=0)
        assert (run.step("decide", decide, after=[summary]).value, summary.calls) == (480, 5)


def test_a_trusted_draft_below_lanes_keeps_them_apart(run):
    copy = run.draft("copy", lambda _, text: text, after=[run.draft("s", first_is_faulty)], max_faults=0)
    assert run.step("decide", decide, after=[copy]).value == 480


def test_a_cached_model_that_was_not_noted_does_not_pass_for_plain_code(run):
    model = Model("4800", cache=InMemoryCache())
    model.invoke("q")
    with pytest.raises(BudgetExhausted):
        run.step("decide", decide, after=[run.draft("summary", lambda _: model.invoke("q").text)])


def test_a_volatile_field_in_a_draft_is_named(run):
    clock = itertools.count()

    def fetch():
        return json.dumps({"rows": [{"total": 480, "fetched_at": next(clock)}]})

    summary = run.draft("summary", lambda recorder: recorder.call(fetch) and summarize(recorder))
    with pytest.raises(BudgetExhausted, match=r"'summary'.*mask=\['fetched_at'\]") as raised:
        run.step("decide", decide, after=[summary])
    assert (raised.value.proposals, summary.calls) == ((), 6)


def test_a_field_that_settles_after_two_rounds_is_not_taken_for_volatile(run):
    rows = iter([1, 2, 3, 4, 5, 5, 5, 5, 5])

    def count():
        return {"rows": next(rows)}

    summary = run.draft("summary", lambda recorder: summarize(recorder, recorder.call(count)["rows"]))
    assert run.step("decide", decide, after=[summary]).value == 5


def test_fast_voters_that_read_too_early_do_not_outrun_the_rest(run, hang):
    all_have_read = threading.Barrier(8)

    def act(recorder):
        def search():
            return "partial" if recorder.index < 5 else "full"

        found = recorder.call(search)
        if recorder.index < 8:
            all_have_read.wait()
        if 5 <= recorder.index < 8:
            hang()
        return recorder.sample(reply(found))

    assert run.step("act", act, replicas=8).value["choices"][0]["message"]["content"] == "full"


def test_a_step_that_is_cancelled_as_it_launches_leaves_its_drafts_to_others(arb):
    async def main():
        loop = asyncio.get_running_loop()

        def cancelling(index):
            if index == 0:
                loop.call_soon_threadsafe(first.cancel)
                left.wait()
            return str(index)

        async with arb.run() as run:
            left, summary = threading.Event(), run.draft("summary", summarize, fault_domain=cancelling)
            first = asyncio.create_task(run.astep("decide", decide, after=[summary]))
            first.add_done_callback(lambda _: left.set())
            await asyncio.wait([first])
            return (await asyncio.wait_for(run.astep("decide", decide, after=[summary]), 20)).value

    assert asyncio.run(main()) == 480


@pytest.mark.parametrize(
    "source",
    [lambda: Model("4800").invoke("q").text, lambda: reply("4800"), reply("4800"), {"a": reply("4800")}],
)
def test_a_given_step_in_which_a_model_ran_stops_the_vote(run, paid, source):
    with pytest.raises(Unprovable, match=r"A model wrote the given step 'summary'.*run\.draft") as raised:
        run.step("pay", script(lambda r, _: r.effect(paid.append, 1)), after=[run.given("summary", source)])
    decision = raised.value.decision
    assert (paid, decision.path.weakest_node, "SHARED_DRAFT" in codes(decision)) == ([], "summary", True)


def test_a_given_step_after_a_draft_runs_once_and_stops_the_vote(run):
    seen = []
    noted = run.given("note", lambda text: seen.append(text) or text, after=[run.draft("s", summarize)])
    below = run.draft("copy", lambda _, text: text, after=[run.given("again", str.strip, after=[noted])])
    with pytest.raises(Unprovable, match=r"'note' runs once.*Make that code a draft"):
        run.step("decide", decide, after=[below])
    assert len(seen) == 1
    with pytest.raises(UsageError, match="unchecked"):
        _ = noted.value


def test_a_given_step_may_follow_a_draft_that_is_taken_on_trust(run):
    text = run.given("text", str.strip, after=[run.draft("summary", summarize, max_faults=0)])
    assert (run.step("decide", decide, after=[text]).value, text.value[:3]) == (480, "480")


@pytest.mark.parametrize(
    "act", [lambda r: r.store.update(a=1), lambda r: r.target(Target("to", "x")), lambda r: r.effect(print)]
)
def test_a_draft_or_a_check_may_not_act(run, act):
    with pytest.raises(UsageError, match="a draft may not"):
        run.step("decide", decide, after=[run.draft("summary", lambda r: act(r) or "480")])
    with pytest.raises(UsageError, match="a check may not"):
        run.draft("letter", summarize, check=lambda r, _: act(r) or True)


def test_a_check_must_answer_with_a_truth_value(run):
    with pytest.raises(Ungateable, match="True or False"):
        run.draft("letter", summarize, check=script("false"))


def test_a_text_that_was_rejected_is_not_checked_again(run):
    with pytest.raises(BudgetExhausted, match="rejected 12 texts"):
        run.draft("letter", lambda _: "4800", check=script(False, False, False, True))


def test_a_checked_draft_shows_its_whole_cost(run):
    letter = run.draft("letter", first_is_faulty, check=lambda _, text: text.startswith("480 "), replicas=5)
    assert (letter.id, letter.verdict, letter.calls, letter.value[:4]) == ("letter", "COMMIT", 12, "480 ")


@pytest.mark.parametrize("options", [{"key": len}, {"replicas": 1}])
def test_a_draft_refuses_the_options_of_a_vote(run, options):
    with pytest.raises(UsageError, match=f"has no option {min(options)!r}"):
        run.draft("summary", summarize, **options)


def kind(_):
    return "invoice"


def test_a_further_branch_behind_a_key_sees_the_world_from_before_the_effect(arb, paid, hang):
    def owed():
        return 0 if paid else 480

    def pay(recorder):
        if recorder.index == 0:
            hang()
        recorder.effect(paid.append, amount := recorder.call(owed))
        recorder.store["paid"] = recorder.store.get("paid", 0) + 1
        return summarize(recorder, amount * recorder.store["paid"])

    store = {}
    with arb.run(store=store) as run:
        first = run.step("pay", pay, key=kind)
        assert run.step("tell", decide, after=[first], lead=3).value == 480
    assert (paid, store, first.calls) == ([480], {"paid": 1}, 4)


def test_a_further_branch_behind_a_key_sees_the_world_from_before_a_later_effect(run, paid):
    def owed():
        return 0 if paid else 480

    plan = run.step("plan", lambda r: summarize(r, r.call(owed)), key=lambda text: text.split()[0])
    run.step("pay", lambda r, text: r.effect(paid.append, decide(r, text)), after=[plan])
    assert run.step("tell", decide, after=[plan], replicas=5).value == 480


def test_further_branches_keep_the_fault_domains_of_the_lanes_apart(run, hang):
    def turn(recorder, _):
        return hang() if recorder.index == 2 else summarize(recorder)

    step = run.given("start", "")
    for _ in range(4):
        step = run.step("turn", turn, after=[step], key=kind, fault_domain=["a", "b", "c"])
    assert step.calls == 3


def carry(recorder, text):
    return summarize(recorder, text.split()[0])


def looped(run, step, turns):
    for _ in range(turns):
        step = run.step("turn", carry, after=[step], key=kind)
    return step


def test_a_long_lane_is_sent_whole_only_when_it_is_widened(run, monkeypatch):
    sizes, arbitrate = [], Connection.arbitrate
    monkeypatch.setattr(Connection, "arbitrate", lambda c, r: sizes.append(len(r.nodes)) or arbitrate(c, r))
    summary = run.draft("summary", first_is_faulty)
    step = looped(run, summary, 40)
    assert sizes[-1] < 40
    assert (run.step("decide", decide, after=[step], replicas=5).value, summary.calls) == (480, 5)
    assert sizes[-1] > 80
    assert run.step("decide", decide, after=[looped(run, step, 20)]).value == 480
    assert sizes[-1] < 40


def test_lanes_that_met_long_ago_stay_one(run):
    def cached_twice(recorder):
        recorder.sample(reply("", "chatcmpl-replayed" if recorder.index < 2 else None))
        return "4800 is owed" if recorder.index < 2 else "480 is owed"

    step = run.step("decide", decide, after=[looped(run, run.draft("summary", cached_twice), 20)])
    assert step.value == 480


def test_the_lanes_behind_a_key_are_those_of_its_endorsers(run):
    def write(recorder):
        return summarize(recorder, 1 if recorder.index < 2 else 480)

    first = run.step("summary", write, key=lambda text: text.split()[0], replicas=7, lead=3)
    assert (run.step("decide", decide, after=[first]).value, first.calls) == (480, 7)


def test_a_key_that_left_out_nothing_that_differs_needs_no_lanes(run):
    label = run.given("label", str.lower, after=[run.step("classify", script("Refund"), key=str.lower)])
    assert run.step("act", script(lambda _, text: text), after=[label]).value == "refund"


def test_an_approved_proposal_ends_the_lanes(run):
    with pytest.raises(Escalated) as raised:
        run.step(
            "s", lambda r, text: r.target(Target("to", "x")) or text[:3], after=[run.draft("d", summarize)]
        )
    assert run.step("decide", decide, after=[run.approve(raised.value.proposals[0])]).value == 480


def test_shadow_mode_runs_the_first_lane_as_the_program(daemon, paid):
    def pay(recorder, text):
        recorder.effect(paid.append, amount := decide(recorder, text))
        return f"{amount} was paid, in wording {recorder.index}."

    with Arbiter(daemon.address, shadow=True) as arb, arb.run() as run:
        step = run.step("pay", pay, after=[run.draft("summary", first_is_faulty)], key=kind)
        letter = run.draft("letter", lambda _, text: text, after=[step], check=script(False))
    assert (paid, step.verdict, step.decision.count.support) == ([4800], Verdict.COMMIT, 2)
    assert letter.value == "4800 was paid, in wording 0."


@pytest.mark.parametrize("seed", range(25))
def test_one_faulty_branch_anywhere_in_a_graph_never_reaches_the_effect(run, paid, seed):
    chance = random.Random(seed)
    faulty, nodes = (chance.randrange(8), chance.randrange(3)), [run.given("invoice", "480")]

    def function(place):
        def write(recorder, *texts):
            luck = random.Random(f"{seed}/{place}/{recorder.index}")
            threading.Event().wait(luck.random() / 200)
            if luck.random() < 0.1:
                raise OSError("rate limit")
            amount = max(int(text.split()[0]) for text in texts)
            return summarize(recorder, 4800 if (place, recorder.index) == faulty else amount)

        return write

    for place in range(8):
        after = chance.sample(nodes, min(len(nodes), 2))
        key = chance.choice([None, kind, lambda text: text.split()[0]])
        make = run.draft if key is None else run.step
        nodes.append(make("node", function(place), after=after, **({"key": key} if key else {})))
    run.step("pay", lambda r, *texts: r.effect(paid.append, decide(r, *texts)), after=nodes[-3:])
    assert paid == [3 * 480]


def test_lanes_that_met_long_ago_stay_one_though_a_voter_in_them_was_cancelled(run, hang):
    def cached_twice(recorder):
        recorder.sample(reply("", "chatcmpl-replayed" if recorder.index in (2, 3) else None))
        return "4800 is owed" if recorder.index in (2, 3) else "480 is owed"

    def glance(recorder, _):
        return hang() if recorder.index == 3 else summarize(recorder)[:3]

    copy = run.draft("copy", lambda _, text: text, after=[run.draft("summary", cached_twice)])
    run.step("glance", glance, after=[copy], replicas=4)
    looped(run, run.given("other", "480"), 17)
    step = run.step("decide", decide, after=[copy], replicas=4, lead=1, keep_stragglers=True)
    assert "SHARED_DRAFT" in codes(step.decision)
