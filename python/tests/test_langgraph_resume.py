"""A voted node that stops half way goes on from there, in this process or another."""

import asyncio
import contextlib
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolRuntime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, RetryPolicy, Send
from shop import (
    ASK,
    REFUND,
    THREAD,
    WRITE,
    Shop,
    alone,
    both_ways,
    calling_model,
    chat_model,
    in_turn,
    react_agent,
    transcript,
)

from arbiterd import Arbiter, EffectFailed, NotCommitted, Ungateable, UsageError
from support import codes

BOTH_DONE = [("refund", 42), ("send_email", "Hello")]
both = in_turn([REFUND, WRITE], "Done.")
needs_node_timeouts = pytest.mark.skipif(
    "timeout" not in inspect.signature(StateGraph.add_node).parameters, reason="LangGraph 1.2 added them"
)


def acting(arb, shop, script=both, **options):
    return arb.voted(calling_model(chat_model(script)), **shop.declared, **options)


def acting_agent(arb, shop):
    return arb.voted(react_agent(chat_model(both), shop.tools), **shop.declared)


@both_ways
@pytest.mark.parametrize("node", [acting, acting_agent])
def test_a_resume_runs_only_the_effects_that_are_left(arb, decisions, node, invoke):
    shop, saver = Shop(mail_failures=2), InMemorySaver()
    for start in (ASK, None):
        with pytest.raises(EffectFailed, match="1 of 2"):
            invoke(alone(node(arb, shop), saver), start)
    app = alone(node(arb, shop), saver)
    state = invoke(app, None)
    assert (shop.done, len(decisions)) == (BOTH_DONE, 1)
    assert [text for kind, text in transcript(state) if kind == "tool"] == ["R-1001", "sent"]
    assert [each.metadata["step"] for each in app.get_state_history(THREAD)] == [1, 0, -1]


@pytest.mark.parametrize("checkpointer", [None, InMemorySaver()])
def test_a_retry_policy_repeats_no_finished_effect(arb, checkpointer):
    shop, policy = Shop(mail_failures=1), RetryPolicy(initial_interval=0, jitter=False, retry_on=EffectFailed)
    graph = StateGraph(MessagesState).add_node("node", acting(arb, shop), retry_policy=policy)
    graph.add_edge(START, "node").compile(checkpointer=checkpointer).invoke(ASK, THREAD)
    assert shop.done == BOTH_DONE


def test_an_edit_of_the_state_does_not_repeat_a_finished_effect(arb):
    shop = Shop(mail_failures=1)
    app = alone(acting(arb, shop))
    with pytest.raises(EffectFailed):
        app.invoke(ASK, THREAD)
    app.update_state(THREAD, {"messages": [("user", "Please try again.")]}, as_node=START)
    app.invoke(None, THREAD)
    assert shop.done == BOTH_DONE


def test_after_an_edit_a_finished_effect_is_not_run_with_other_arguments(arb):
    shop, saver = Shop(mail_failures=1), InMemorySaver()
    with pytest.raises(EffectFailed):
        alone(acting(arb, shop), saver).invoke(ASK, THREAD)
    app = alone(acting(arb, shop, in_turn([("refund", {"amount": 43})])), saver)
    app.update_state(THREAD, {"messages": [("user", "Please try again.")]}, as_node=START)
    with pytest.raises(UsageError, match="has already run refund"):
        app.invoke(None, THREAD)
    assert shop.done == [("refund", 42)]


def test_an_edit_after_a_router_failed_does_not_repeat_the_nodes_effects(arb):
    shop, routes = Shop(), [END, "nowhere"]
    graph = StateGraph(MessagesState).add_node("node", acting(arb, shop)).add_edge(START, "node")
    graph.add_conditional_edges("node", lambda _: routes.pop(), [END])
    app = graph.compile(checkpointer=InMemorySaver())
    with pytest.raises(KeyError):
        app.invoke(ASK, THREAD)
    app.update_state(THREAD, {"messages": [("user", "Please try again.")]}, as_node=START)
    app.invoke(None, THREAD)
    assert shop.done == BOTH_DONE


def test_an_edit_after_the_node_has_ended_is_a_new_request(arb):
    shop = Shop()
    app = alone(acting(arb, shop, lambda *_: [REFUND]))
    app.invoke(ASK, THREAD)
    app.update_state(THREAD, ASK, as_node=START)
    app.invoke(None, THREAD)
    assert shop.done == [("refund", 42)] * 2


def subgraph(*nodes):
    named = [(f"inner{number}", node) for number, node in enumerate(nodes)]
    return StateGraph(MessagesState).add_sequence(named).add_edge(START, "inner0").compile()


@both_ways
@pytest.mark.parametrize("scripts", [[both], [lambda *_: [REFUND], lambda *_: [WRITE]]])
def test_an_edit_that_starts_a_subgraph_over_does_not_repeat_a_finished_effect(arb, scripts, invoke):
    shop = Shop(mail_failures=1)
    app = alone(subgraph(*(acting(arb, shop, script) for script in scripts)))
    with pytest.raises(EffectFailed):
        invoke(app, ASK)
    app.update_state(THREAD, {"messages": [("user", "Please try again.")]}, as_node=START)
    invoke(app, None)
    assert shop.done == BOTH_DONE


@pytest.mark.parametrize("durability", ["sync", "exit"])
@pytest.mark.parametrize("nest", [lambda node: node, subgraph], ids=["top", "sub"])
def test_new_input_is_a_new_request(arb, nest, durability):
    shop = Shop(mail_failures=1)
    app = alone(nest(acting(arb, shop, lambda *_: [REFUND, WRITE])))
    with pytest.raises(EffectFailed):
        app.invoke(ASK, THREAD, durability=durability)
    for _ in range(2):
        app.invoke(ASK, THREAD, durability=durability)
    assert shop.done == [("refund", 42), *BOTH_DONE * 2]


@pytest.mark.parametrize("durability", ["sync", "exit"])
def test_each_turn_of_a_loop_through_a_subgraph_acts(arb, durability):
    shop = Shop(asks=["refund"])
    graph = StateGraph(MessagesState).add_node("sub", subgraph(acting(arb, shop, lambda *_: [REFUND])))
    graph.add_edge(START, "sub").add_conditional_edges("sub", lambda _: "sub" if len(shop.done) < 3 else END)
    app = graph.compile(checkpointer=InMemorySaver())
    for start in (ASK, *(Command(resume=answer) for answer in "abc")):
        app.invoke(start, THREAD, durability=durability)
    assert shop.done == [("refund", (42, answer)) for answer in "abc"]


def test_a_subgraph_may_be_given_only_part_of_its_parents_config(arb):
    def node(state, config):
        with ThreadPoolExecutor() as pool:
            return pool.submit(inner.invoke, state, {"configurable": config["configurable"]}).result()

    shop = Shop()
    inner = subgraph(acting(arb, shop))
    alone(node).invoke(ASK, THREAD)
    assert shop.done == BOTH_DONE


def mailer(arb, shop):
    def write(body):
        chat_model(lambda *_: "ok").invoke("q")
        return shop.send_email.invoke({"body": body})

    return arb.voted(RunnableLambda(write), **shop.declared)


def test_a_call_after_a_failed_one_does_not_carry_out_its_plan(arb):
    def node(_):
        for body in ("for Ann", "for Bob"):
            with contextlib.suppress(EffectFailed):
                voted.invoke(body)

    shop = Shop(mail_failures=1)
    voted = mailer(arb, shop)
    alone(node).invoke(ASK, THREAD)
    assert shop.done == [("send_email", "for Bob")]


@pytest.mark.parametrize("whole", [False, True])
def test_a_retry_inside_a_node_goes_on_with_the_call_that_failed(arb, whole):
    def retried(runnable):
        return runnable.with_retry(wait_exponential_jitter=False)

    shop = Shop(mail_failures=1)
    pay = arb.voted(RunnableLambda(calling_model(chat_model(lambda *_: [REFUND]))), **shop.declared)
    write = (lambda _: "Hello") | mailer(arb, shop)
    chain = retried(pay | write) if whole else pay | retried(write)
    state = alone(lambda state: {"messages": [chain.invoke(state)]}).invoke(ASK, THREAD)
    assert (shop.done, state["messages"][-1].text) == (BOTH_DONE, "sent")


def test_a_subgraph_that_remembers_is_not_made_to_forget(arb):
    inner = alone(calling_model(chat_model(both)), saver=True)
    for node in (inner, lambda state: inner.invoke(state)):
        with pytest.raises(Ungateable, match="checkpointer=True"):
            arb.voted(node)


def test_parallel_tasks_of_one_node_keep_their_own_records(arb):
    shop = Shop(mail_failures=1)
    graph = StateGraph(MessagesState).add_node("node", acting(arb, shop))
    graph.add_conditional_edges(START, lambda state: [Send("node", state)] * 2)
    app = graph.compile(checkpointer=InMemorySaver())
    with pytest.raises(EffectFailed):
        app.invoke(ASK, THREAD)
    app.invoke(None, THREAD)
    assert sorted(shop.done) == sorted(BOTH_DONE * 2)


@both_ways
@pytest.mark.parametrize("node", [acting, acting_agent])
@pytest.mark.parametrize(
    "nest", [lambda node: node, lambda node: alone(node, saver=True)], ids=["top", "sub"]
)
def test_each_effect_may_interrupt(arb, decisions, node, nest, invoke):
    shop = Shop(asks=["refund", "send_email"])
    app = alone(nest(node(arb, shop)))
    assert (invoke(app, ASK)["__interrupt__"][0].value, shop.done) == ("refund?", [])
    assert invoke(app, Command(resume="pay"))["__interrupt__"][0].value == "send_email?"
    assert "__interrupt__" not in invoke(app, Command(resume="write"))
    assert (shop.done, len(decisions)) == ([("refund", (42, "pay")), ("send_email", ("Hello", "write"))], 1)


@both_ways
def test_an_effect_may_interrupt_in_shadow_mode(daemon, invoke):
    def play(gate):
        shop = Shop(asks=["send_email"])
        app = alone(gate(react_agent(chat_model(in_turn([REFUND], [WRITE], "Done.")), shop.tools), shop))
        asked = invoke(app, ASK)["__interrupt__"][0].value
        paused = transcript(app.get_state(THREAD, subgraphs=True).tasks[0].state.values)
        return asked, paused, transcript(invoke(app, Command(resume="yes"))), shop.done

    with Arbiter(daemon.address, shadow=True) as arb:
        assert play(lambda agent, shop: arb.voted(agent, **shop.declared)) == play(lambda agent, _: agent)


def split(_, number):
    return [("refund", {"amount": 10 + number})]


@both_ways
def test_a_reviewer_approves_one_proposal(arb, invoke):
    shop, saver = Shop(asks=["refund"]), InMemorySaver()

    def resume(start):
        return invoke(alone(acting(arb, shop, split, max_calls=3), saver), start)

    proposals = resume(ASK)["__interrupt__"][0].value["proposals"]
    chosen = next(index for index, text in enumerate(proposals) if ":11" in text)
    for wrong in ({"approve": 3}, {"approve": True}, "yes"):
        assert "is not an answer" in resume(Command(resume=wrong))["__interrupt__"][0].value["message"]
    assert resume(Command(resume={"approve": chosen}))["__interrupt__"][0].value == "refund?"
    state = resume(Command(resume="pay"))
    assert shop.done == [("refund", (11, "pay"))]
    assert state["messages"][-2].tool_calls[0]["args"] == {"amount": 11}
    assert state["messages"][-1].text == "R-1001"


def test_a_resumed_effect_gets_the_new_invocations_store_and_context(arb):
    @tool
    def note(runtime: ToolRuntime) -> str:
        """Writes a note."""
        runtime.store.put(("notes",), runtime.context["user"], {"messages": len(runtime.state["messages"])})
        return "noted"

    shop, store = Shop(mail_failures=1), InMemoryStore()
    agent = react_agent(chat_model(in_turn([WRITE, ("note", {})], "Done.")), [shop.send_email, note])
    app = alone(arb.voted(agent, effects=[shop.send_email, note]), store=store)
    with pytest.raises(EffectFailed):
        app.invoke(ASK, THREAD, context={"user": "first"})
    app.invoke(None, THREAD, context={"user": "second"})
    assert {item.key: item.value for item in store.search(("notes",))} == {"second": {"messages": 2}}


@needs_node_timeouts
def test_a_node_with_a_timeout_keeps_its_path(daemon):
    model = chat_model(lambda *_: "42")

    async def node(state):
        return {"messages": [await model.ainvoke("q")]}

    with Arbiter(daemon.address, enforce=["THIN_ANCESTOR"]) as arb:
        graph = StateGraph(MessagesState).add_node("thin", arb.voted(node), timeout=60)
        graph.add_node("wide", arb.voted(node, replicas=5), timeout=60)
        with pytest.raises(NotCommitted) as refusal:
            asyncio.run(graph.add_edge(START, "thin").add_edge("thin", "wide").compile().ainvoke(ASK))
    assert codes(refusal.value.decision) == {"THIN_ANCESTOR"}


@needs_node_timeouts
def test_an_attempt_that_times_out_inside_an_effect_is_not_repeated(arb):
    paid, retried = [], threading.Event()
    model = chat_model(lambda *_: [REFUND])

    @tool
    def refund(amount: int) -> str:
        """Pays, and takes longer than the node may."""
        paid.append(amount)
        retried.wait(30)
        return "R-1001"

    async def node(state):
        return {"messages": [await model.ainvoke("q")]}

    def retry_on(_):
        if paid:
            retried.set()
        return True

    policy = RetryPolicy(initial_interval=0, jitter=False, max_attempts=30, retry_on=retry_on)
    app = alone(arb.voted(node, effects=[refund]), timeout=0.5, retry_policy=policy)
    assert asyncio.run(app.ainvoke(ASK, THREAD))["messages"][-1].text == "R-1001"
    assert paid == [42]
