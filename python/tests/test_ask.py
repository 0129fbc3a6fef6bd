import asyncio
import contextvars
import itertools
import threading

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from models import Model

from arbiterd import Arbiter, BudgetExhausted, Escalated, Target, Unreachable, UsageError, Verdict
from support import codes, completion, reply


def saying(*answers):
    """A plain model whose nth call gives the nth answer, the last one repeated."""
    turns = itertools.count()
    return lambda _: answers[min(next(turns), len(answers) - 1)]


def counting():
    numbers = itertools.count()
    return lambda _: str(next(numbers))


@pytest.fixture(params=["sync", "asyncio"])
def ask(request, arb):
    return arb.ask if request.param == "sync" else lambda *args, **kw: asyncio.run(arb.aask(*args, **kw))


def test_langchain_models_and_functions_are_asked_in_turn(ask, decisions):
    async def careful(prompt):
        return f"{prompt} is\n42"

    usage = {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10}
    models = [Model(lambda _: AIMessage("So:\n42", usage_metadata=usage)), saying("41", "42"), careful]
    result = ask(models, "6 x 7", extract=lambda text: int(text.split()[-1]), lead=3, max_branches=8)
    assert (result.value, result.tally) == (42, [(42, 4), (41, 1)])
    assert (result.samples, result.model_calls, result.tokens) == (5, 5, 20)
    assert decisions == [result.decision]


def test_a_round_is_drawn_side_by_side(ask):
    together = threading.Barrier(4, timeout=30)
    assert ask([lambda _: together.wait() * 0], "q", lead=4, max_branches=4).tally == [(0, 4)]


def test_async_models_run_on_the_callers_loop_and_in_its_context(arb):
    user = contextvars.ContextVar("user")

    async def main():
        loop = asyncio.get_running_loop()
        user.set("ada")

        async def model(_):
            return [asyncio.get_running_loop() is loop, user.get()]

        return await arb.aask([model], "q")

    assert asyncio.run(main()).value == [True, "ada"]


def test_cancelling_the_call_cancels_its_samples(arb):
    async def main():
        started, ended = asyncio.Queue(), asyncio.Queue()

        async def model(_):
            started.put_nowait(None)
            try:
                await asyncio.Event().wait()
            finally:
                ended.put_nowait("cancelled")

        task = asyncio.create_task(arb.aask([model], "q"))
        for _ in range(3):
            await started.get()
        task.cancel()
        return [await asyncio.wait_for(ended.get(), 30) for _ in range(3)]

    assert asyncio.run(main()) == ["cancelled"] * 3


def test_a_model_that_hangs_is_a_failed_branch(ask, hang):
    result = ask([saying("42"), hang, saying("42")], "q", timeout=0.5)
    assert (result.value, result.tally, result.samples) == ("42", [("42", 2)], 3)


def test_the_last_failure_is_the_cause(ask):
    result = ask([lambda _: 1 / 0], "q", max_branches=6)
    with pytest.raises(BudgetExhausted) as raised:
        _ = result.value
    assert (type(raised.value.__cause__), result.samples) == (ZeroDivisionError, 6)


@pytest.mark.parametrize("wrap", [lambda m: m | StrOutputParser(), lambda m: lambda p: m.invoke(p).content])
@pytest.mark.parametrize(
    ("metadata", "finding"),
    [({"finish_reason": "length"}, "NO_QUORUM"), ({"id": "same"}, "CORRELATED_VOTES")],
)
def test_a_chain_does_not_hide_what_its_model_reported(ask, wrap, metadata, finding):
    model = Model(lambda _: AIMessage("42", response_metadata=metadata))
    result = ask([wrap(model)], "q", max_branches=3)
    assert (result.verdict, finding in codes(result.decision)) == (Verdict.ESCALATE, True)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda m: m,
        lambda m: m.bind(stop=["."]) | StrOutputParser(),
        lambda m: m.with_retry(),
        lambda m: m.with_fallbacks([m]),
    ],
)
def test_langchains_cache_is_not_asked(ask, wrap):
    model = wrap(Model("stale", "42", cache=InMemoryCache()))
    model.invoke("q")
    assert ask([model], "q").tally == [("42", 3)]


def test_a_cache_that_cannot_be_bypassed_gives_one_sample(ask):
    model = Model("stale", cache=InMemoryCache())
    model.invoke("q")
    assert "CORRELATED_VOTES" in codes(ask([lambda prompt: model.invoke(prompt).content], "q").decision)


def test_each_model_gets_a_prompt_of_its_own(ask):
    prompt = ["q"]
    assert (ask([lambda p: p.append("a") or len(p)], prompt).tally, prompt) == ([(2, 3)], ["q"])


def test_prose_stops_after_one_round(ask):
    number = counting()
    result = ask(
        [lambda p: f"Dear customer, order {number(p)} is on its way, and should reach you soon."], "q"
    )
    with pytest.raises(Escalated, match=r"prose.*extract"):
        _ = result.value
    assert (result.verdict, result.samples) == (Verdict.ESCALATE, 3)


def test_an_unvouched_target_is_not_sampled_away(ask):
    result = ask([saying("DE89")], "q", targets=lambda account: [Target("pay.to", account)])
    assert (result.verdict, result.samples) == (Verdict.ESCALATE, 3)


@pytest.mark.parametrize(("flags", "samples"), [((), 12), (["--max-branches=4"], 4)])
def test_the_daemon_escalates_at_the_lower_default_budget(start, flags, samples):
    with Arbiter(start(*flags).address) as arb:
        result = arb.ask([counting()], "q", lead=1)
    assert (result.verdict, result.samples) == (Verdict.ESCALATE, samples)


def test_the_operators_lead_holds_and_each_sample_is_counted_once(start):
    daemon = start("--lead=10")
    with Arbiter(daemon.address) as arb:
        result = arb.ask([lambda _: completion({"text": "42", "tokens": 7})], "q")
    assert (result.tally, result.tokens) == ([("42", 10)], 70)
    assert daemon.metric("arbiter_branch_tokens_total") == 70


def test_no_daemon_costs_no_call(tmp_path):
    calls = []
    with Arbiter(f"unix:{tmp_path}/s"[:100], timeout=0.2) as arb, pytest.raises(Unreachable):
        arb.ask([calls.append], "q")
    assert calls == []


def test_shadow_mode_draws_one_round_and_gives_the_commonest(daemon):
    with Arbiter(daemon.address, shadow=True) as arb:
        result = arb.ask([saying("41"), lambda _: reply("42"), saying("42")], "q", lead=3)
    assert (result.value, result.verdict, result.samples) == ("42", Verdict.REEXPAND, 3)


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([], {}, "models is empty"),
        (["gpt"], {}, r"models\[0\] is a str"),
        ([str], {"lead": 0}, "lead is 0"),
        ([str], {"lead": 5, "max_branches": 4}, "max_branches is 4, which is too few for a lead of 5"),
        ([str], {"timeout": 0}, "timeout is 0"),
        ([str], {"extract": "last_line"}, "extract must be a function"),
    ],
)
def test_mistakes_are_named(ask, models, options, message):
    with pytest.raises(UsageError, match=message):
        ask(models, "q", **options)
