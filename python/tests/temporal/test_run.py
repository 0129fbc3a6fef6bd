"""What a run refuses, and what it does at Temporal's limits. The worker is in this process."""

import asyncio
import base64
import threading
import uuid

import pytest
from fleet import scheduled, until
from temporalio import workflow
from temporalio.client import WorkflowFailureError, WorkflowUpdateFailedError
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import CancelledError
from temporalio.worker import Worker

from arbiterd import Arbiter, Cancelled, UsageError, pb
from arbiterd.temporal import Plugin, Run
from arbiterd.temporal._messages import unpack

programs = {}
calls = []
stopped = threading.Event()


@workflow.defn(sandboxed=False)
class Program:
    @workflow.run
    async def run(self):
        return await programs[workflow.info().workflow_id]()


def echo(recorder, value=480):
    recorder.sample(str(uuid.uuid4()))
    return value


def repeat(recorder, count):
    return echo(recorder, "x" * count)


def fails(recorder):
    raise KeyError("amount")


def unregistered(recorder):
    return 480


def pay(outcome, idempotency_key):
    calls.append(idempotency_key)
    if outcome == "slow":
        stopped.wait(100)
    if outcome == "fails" or (outcome == "flaky" and len(calls) == 1):
        raise ConnectionError("the bank hung up")
    return object() if outcome == "opaque" else "receipt"


def act_twice(recorder):
    recorder.effect(pay, "slow")
    return act(recorder, "sound")


def act(recorder, outcome):
    recorder.effect(pay, outcome)
    return echo(recorder)


class Bank:
    def pay(self):
        calls.append(self)


ours, theirs = Bank(), Bank()


def pay_at_another_bank(recorder):
    recorder.effect(theirs.pay)
    return echo(recorder)


async def straggle(recorder):
    if recorder.index == 0:
        calls.append("started")
        try:
            await asyncio.sleep(100)
        except (asyncio.CancelledError, Cancelled):
            stopped.set()
            raise
    while not calls:
        await asyncio.sleep(0.01)
    return echo(recorder)


def balance():
    calls.append("read")
    return 480 if len(calls) <= 2 else 0


async def read_and_straggle(recorder):
    """Two branches read just before the balance changes. The third reads after that, and is slow."""
    while recorder.index == 2 and len(calls) < 2:
        await asyncio.sleep(0.01)
    owed = recorder.call(balance)
    while len(calls) < 3 or recorder.index == 2:
        await asyncio.sleep(0.01)
    return echo(recorder, owed)


def pay_with_a_blank_key(recorder):
    recorder.effect(pay, "fails", idempotency_key=None)
    return echo(recorder)


def pay_with_no_key(recorder):
    recorder.effect(ours.pay)
    return echo(recorder)


FUNCTIONS = [echo, repeat, fails, pay, act, act_twice, ours.pay, pay_at_another_bank, straggle]
FUNCTIONS += [read_and_straggle, pay_with_a_blank_key, pay_with_no_key]


@pytest.fixture
def play(server, daemon, decisions):
    calls.clear()
    stopped.clear()

    async def play(program, meanwhile=None, address=daemon.address, cached=10, **options):
        """Returns the program's result or its failure, and its workflow."""
        client, name = await server.connect(), str(uuid.uuid4())
        programs[name] = program
        plugin = Plugin(Arbiter(address, on_decision=decisions.append), FUNCTIONS)
        # With no cache, each workflow task replays the history so far.
        setup = {"workflows": [Program], "plugins": [plugin], "max_cached_workflows": cached}
        async with Worker(client, task_queue=name, **setup):
            handle = await client.start_workflow(Program.run, id=name, task_queue=name, **options)
            if meanwhile:
                await meanwhile(handle)
            try:
                return await handle.result(), handle
            except WorkflowFailureError as failure:
                return failure.cause, handle

    return play


def closure(amount):
    def step(recorder):
        return amount

    return step


@pytest.mark.parametrize(
    ("function", "argument", "options", "cause"),
    [
        (unregistered, (), {}, "the worker has not registered test_run:unregistered"),
        (closure(object()), (), {}, "closure.<locals>.step holds a variable that cannot be sent"),
        (theirs.pay, (), {}, "holds an object, which cannot go to a worker"),
        (echo, (), {"memoize": True}, "sets memoize, but branches on different machines share no memory"),
        (echo, (), {"shared": ["notes/"]}, "share no memory"),
        (pay_at_another_bank, (), {}, "not the one that the worker has registered"),
        (echo, [object()], {}, "type object cannot go to another machine"),
        (echo, ["x" * 2_000_000], {}, "the input of 'step/1' takes 2,000,"),
        (repeat, [2_000_000], {}, "a payload of Temporal holds 2,000,000"),
    ],
    ids=lambda each: getattr(each, "__name__", "") or type(each).__name__,
)
async def test_what_cannot_work_across_machines_is_refused(play, function, argument, options, cause):
    async def program():
        run = Run()
        await run.step("step", function, after=[run.given("input", each) for each in argument], **options)

    failure, _ = await play(program)
    assert (failure.type, failure.non_retryable) == ("UsageError", True)
    assert cause in failure.message
    assert calls == []


def test_a_worker_refuses_what_it_cannot_serve():
    for arbiter, functions, cause in [
        (Arbiter(shadow=True), [], "shadow mode"),
        (Arbiter(), ["pay"], "not a function"),
        (Arbiter(), [ours.pay, theirs.pay], "two that are named test_run:Bank.pay"),
    ]:
        with pytest.raises(UsageError, match=cause):
            Plugin(arbiter, functions)
    with pytest.raises(UsageError, match="for workflow code"):
        Run()


async def test_a_refusal_fails_the_workflow_and_is_not_retried(play, start, tmp_path):
    (tmp_path / "tokens").write_text("a-token-that-the-worker-does-not-have\n")

    async def program():
        await Run(run_id="A7").step("step", echo)

    guarded = start("--token-file", tmp_path / "tokens")
    failure, handle = await play(program, address=guarded.address, retry_policy=RetryPolicy())
    assert failure.type == "Refused"
    assert "UNAUTHENTICATED" in failure.message
    assert (await handle.describe()).run_id == handle.first_execution_run_id
    assert (await scheduled(handle)).count("arbitrate") == 1


async def test_an_escalation_with_nothing_to_approve_does_not_wait(play):
    async def program():
        await Run().step("step", fails)

    failure, _ = await play(program)
    assert failure.type == "BudgetExhausted"
    assert (failure.cause.type, failure.cause.message) == ("KeyError", "'amount'")


async def test_a_workflow_that_may_be_retried_needs_a_run_id(play):
    async def program():
        Run()

    failure, _ = await play(program, retry_policy=RetryPolicy(maximum_attempts=2))
    assert "Give Run a run_id" in failure.message


def acting(outcome, **options):
    async def program():
        run = Run(**options)
        [result] = (await run.step("act", act, after=[run.given("outcome", outcome)])).effects
        return repr(result)

    return program


async def test_an_effect_is_retried_with_one_key(play):
    quickly = RetryPolicy(maximum_attempts=2)
    assert (await play(acting("flaky", run_id="A7")))[0] == "'receipt'"
    failure, _ = await play(acting("fails", run_id="A8", effect_retry=quickly))
    assert failure.type == "EffectFailed"
    assert calls == ["A7/act/0", "A7/act/0", "A8/act/0", "A8/act/0"]


async def test_an_effect_with_a_blank_key_is_not_retried(play):
    async def program():
        await Run().step("act", pay_with_a_blank_key)

    failure, _ = await play(program)
    assert (failure.type, calls) == ("EffectFailed", [None])
    assert "the bank hung up" in failure.message


async def test_a_workflow_that_may_be_retried_needs_a_key_for_each_effect(play):
    async def program():
        await Run(run_id="A7").step("act", pay_with_no_key)

    failure, _ = await play(program, retry_policy=RetryPolicy(maximum_attempts=2))
    assert "pay needs an idempotency_key" in failure.message
    assert calls == []


async def test_an_effect_whose_result_cannot_travel_has_still_acted(play):
    result, _ = await play(acting("opaque"))
    assert result.startswith("UsageError('a value of type object")
    assert len(calls) == 1


def during_the_effect(interrupt):
    async def meanwhile(handle):
        async def it_has_begun():
            return calls

        await until(it_has_begun)
        await interrupt(handle)
        stopped.set()

    return meanwhile


async def test_a_workflow_that_is_cancelled_finishes_the_effects_of_its_step_and_no_more(play):
    async def program():
        run = Run(run_id="A7")
        for _ in range(2):
            await run.step("act", act_twice)

    failure, _ = await play(program, during_the_effect(lambda handle: handle.cancel()))
    assert (type(failure), calls) == (CancelledError, ["A7/act/0", "A7/act/1"])


async def test_a_step_that_has_begun_to_act_returns_though_it_is_cancelled(play):
    async def program():
        step = asyncio.create_task(Run().step("act", act_twice))
        workflow.set_update_handler("give up", lambda: step.cancel())
        return (await step).effects

    give_up = during_the_effect(lambda handle: handle.execute_update("give up"))
    result, _ = await play(program, give_up, cached=0)
    assert result == ["receipt", "receipt"]


async def test_a_worker_that_shuts_down_finishes_a_given_step(server, daemon):
    async def program():
        return (await Run().given("receipt", lambda: pay("slow", "A7"))).value

    async def shut_down(_):
        leaving.append(asyncio.create_task(first.shutdown()))
        await asyncio.sleep(0.5)  # The worker cancels its activities.

    calls.clear()
    stopped.clear()
    client, name, leaving = await server.connect(), str(uuid.uuid4()), []
    programs[name] = program
    setup = {"task_queue": name, "workflows": [Program], "max_cached_workflows": 0}
    async with Worker(client, plugins=[Plugin(Arbiter(daemon.address), [pay])], **setup) as first:
        handle = await client.start_workflow(Program.run, id=name, task_queue=name)
        await during_the_effect(shut_down)(handle)
    async with Worker(client, plugins=[Plugin(Arbiter(daemon.address), [pay])], **setup):
        assert (await handle.result(), calls) == ("receipt", ["A7"])


async def test_a_step_that_has_not_acted_times_out(play):
    async def program():
        try:
            await asyncio.wait_for(Run().step("step", straggle, lead=3), 1)
        except TimeoutError:
            return "timed out"

    assert (await play(program))[0] == "timed out"


async def test_an_error_inside_a_task_group_fails_the_workflow(play):
    async def program():
        async with asyncio.TaskGroup() as group:
            group.create_task(Run().step("step", unregistered))
            group.create_task(Run().step("step", straggle, lead=3))

    failure, _ = await play(program)
    assert (failure.type, failure.non_retryable) == ("UsageError", True)


async def test_two_runs_of_one_workflow_have_different_keys(play):
    async def program():
        await asyncio.gather(acting("sound")(), acting("sound")())

    await play(program)
    assert len(set(calls)) == 2


async def test_a_straggler_is_cancelled_while_the_workflow_goes_on(play):
    async def program():
        await Run(heartbeat=3).step("step", straggle)
        await workflow.wait_condition(lambda: False)

    async def meanwhile(handle):
        async def it_is_stopped():
            return stopped.is_set()

        await until(it_is_stopped)
        await handle.cancel()

    _, handle = await play(program, meanwhile)
    events = (await handle.fetch_history()).events
    assert any(event.HasField("activity_task_cancel_requested_event_attributes") for event in events)


async def test_what_a_straggler_has_read_stops_a_stale_commit(play):
    async def program():
        return (await Run(heartbeat=3).step("step", read_and_straggle)).value

    assert (await play(program, cached=0))[0] == 0


async def test_on_decision_hears_each_step_once_however_often_it_is_replayed(play, decisions):
    async def program():
        run = Run()
        await run.step("second", echo, after=[await run.step("first", echo)])

    await play(program, cached=0)
    assert [(each.node_id, each.value) for each in decisions] == [("first", "480"), ("second", "480")]


async def test_a_review_is_withdrawn_with_its_step(play):
    async def program():
        step = asyncio.create_task(Run().step("step", lambda recorder: echo(recorder, recorder.index)))
        workflow.set_update_handler("give up", lambda: step.cancel())
        await workflow.wait_condition(lambda: False)

    async def meanwhile(handle):
        async def it_waits():
            return await (await handle.describe()).memo_value("arbiter_waiting", False)

        await until(it_waits)
        await handle.execute_update("give up")
        with pytest.raises(WorkflowUpdateFailedError) as refusal:
            await handle.execute_update("arbiter_approve", {"review": 1, "proposal": 0})
        assert refusal.value.cause.message == "review 1 has been withdrawn already"
        assert not await it_waits()
        await handle.cancel()

    await play(program, meanwhile, cached=0)


async def test_a_branch_that_takes_too_long_fails(play):
    async def program():
        return (await Run().step("step", straggle, timeout=1, lead=3)).calls

    assert (await play(program))[0] > 3
    assert stopped.is_set()


async def test_a_request_holds_only_the_ancestors_that_it_needs(play):
    async def program():
        run = Run()
        await run.step("aside", echo)
        step = run.given("start", 1)
        for _ in range(20):
            step = await run.step("turn", echo, after=[step])

    _, handle = await play(program)
    events = [
        event.activity_task_scheduled_event_attributes for event in (await handle.fetch_history()).events
    ]
    last = [each for each in events if each.activity_type.name == "arbiterd.arbitrate"][-1]
    [written] = unpack(RawValue(last.input.payloads[0]))
    names = {node.id for node in pb.ArbitrateRequest.FromString(base64.b64decode(written)).nodes}
    assert {"turn#19", "turn#20"} <= names
    assert not names & {"aside", "start", "turn"}
