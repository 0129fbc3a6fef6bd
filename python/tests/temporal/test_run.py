"""What a run refuses, and what it does at Temporal's limits. The worker is in this process."""

import asyncio
import functools
import threading
import uuid

import pytest
from fleet import scheduled, until
from temporalio import workflow
from temporalio.client import WorkflowFailureError
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import CancelledError
from temporalio.worker import Worker

from arbiterd import Arbiter, Cancelled, UsageError
from arbiterd.temporal import Plugin, Run
from arbiterd.temporal._messages import read_request, unpack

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


FUNCTIONS = [echo, repeat, fails, pay, act, act_twice, ours.pay, pay_at_another_bank, straggle]


@pytest.fixture
def play(server, daemon):
    calls.clear()
    stopped.clear()

    async def play(program, meanwhile=None, address=daemon.address, **options):
        """Returns the program's result or its failure, and its workflow."""
        client, name = await server.connect(), str(uuid.uuid4())
        programs[name] = program
        async with Worker(
            client, task_queue=name, workflows=[Program], plugins=[Plugin(Arbiter(address), FUNCTIONS)]
        ):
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
        (unregistered, (), {}, "the worker has not registered unregistered"),
        (lambda recorder: 480, (), {}, "only a function's name is sent"),
        (closure(480), (), {}, "only a function's name is sent"),
        (functools.partial(echo, value=1), (), {}, "only a function's name is sent"),
        (theirs.pay, (), {}, "only a function's name is sent"),
        (echo, (), {"key": lambda value: value}, "only a function's name is sent"),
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
        (Arbiter(on_decision=print), [], "on_decision"),
        (Arbiter(), [lambda: 1], "not a function with a name"),
        (Arbiter(), [ours.pay, theirs.pay], "two that are named Bank.pay"),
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

    result, _ = await play(program, during_the_effect(lambda handle: handle.execute_update("give up")))
    assert result == ["receipt", "receipt"]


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
    names = {node.id for node in read_request(written).nodes}
    assert {"turn#19", "turn#20"} <= names
    assert not names & {"aside", "start", "turn"}
