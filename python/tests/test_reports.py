"""What the daemon's metrics count of steps, asks and votes."""

import tempfile
import threading

import pytest

from arbiterd import Arbiter, BudgetExhausted
from support import completion, script

COUNTERS = ("steps", "contaminated_steps", "branch_model_calls", "branch_tokens")


def counted(daemon):
    return [daemon.metric(f"arbiter_{name}_total") for name in COUNTERS]


def said(text="A", **fields):
    return completion({"text": text, "tokens": 10, **fields})


def cached_at_first(recorder, *_):
    return said(id="chatcmpl-9Xk2LmQ7pRt4Vw8Z") if recorder.index < 3 else said()


def test_a_repaired_ask_and_a_vote_count_once_each(start):
    daemon, replies = (
        start(),
        iter([*(said(id="chatcmpl-9Xk2LmQ7pRt4Vw8Z") for _ in range(3)), said(), said()]),
    )
    with Arbiter(daemon.address) as arb:
        assert arb.ask([lambda _: next(replies)], "q").samples == 5
        assert counted(daemon) == [1, 1, 5, 50]
        arb.vote([said() for _ in range(3)])
    assert counted(daemon) == [2, 1, 8, 80]


def test_the_tokens_of_discarded_copies_are_lost_to_correlation(start):
    daemon = start()
    with Arbiter(daemon.address) as arb, arb.run() as run:
        run.step("s", cached_at_first, lead=3)
    assert daemon.metric("arbiter_lost_tokens_total") == 20


def test_a_step_that_is_escalated_counts_once(start):
    daemon = start()
    with Arbiter(daemon.address) as arb, arb.run() as run, pytest.raises(BudgetExhausted):
        run.step("s", lambda recorder: said(str(recorder.index)), max_calls=5)
    assert counted(daemon) == [1, 0, 5, 50]


def test_a_stragglers_tokens_are_counted_after_its_run_has_closed(start):
    daemon, closed = start(), threading.Event()

    def step(recorder):
        if recorder.index == 0:
            closed.wait()
        return recorder.sample(said())

    with Arbiter(daemon.address) as arb:
        with arb.run() as run:
            run.step("s", step)
        assert counted(daemon) == [1, 0, 3, 20]
        closed.set()
    assert counted(daemon) == [1, 0, 3, 30]


def test_a_cross_check_and_a_repair_after_the_report_add_only_cost(start):
    daemon, release, overturned = start(), threading.Event(), threading.Event()

    def straggler(recorder):
        release.wait()
        return recorder.call(len, "x") and "old"

    with Arbiter(daemon.address) as arb, arb.run(on_overturn=lambda _: overturned.set()) as run:
        first = run.step("a", script(straggler, "old", "old", "new"), keep_stragglers=True)
        release.set()
        assert overturned.wait(10)
        run.step("b", lambda _, text: text, after=[first], cross_check=script("new"), lead=3)
    assert counted(daemon)[::2] == [2, 9]


def test_a_new_daemon_hears_only_of_the_steps_that_end_after_it_started(start):
    with tempfile.TemporaryDirectory() as directory:
        socket = f"unix://{directory}/s"
        first = start(listen=socket)
        with Arbiter(socket) as arb, arb.run() as run:
            step = run.step("s", cached_at_first, lead=3)
            first.kill()
            second = start(listen=socket)
            run.step("s", cached_at_first, after=[step], lead=3)
    assert counted(second) == [1, 1, 5, 50]
