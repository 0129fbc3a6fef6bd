import asyncio
import itertools
import time
from typing import Annotated

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.config import get_stream_writer
from langgraph.prebuilt import InjectedStore
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from models import Model, agent, by_turn, calling, graph_of

from arbiterd import Arbiter, EffectFailed, UsageError


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_whole_agent_is_one_voted_node(arb, refund, paid, asynchronous):
    clock = itertools.count()

    @tool
    def price(sku: str) -> dict:
        """Looks a price up."""
        time.sleep(0.01)
        return {"eur": 9, "at": next(clock)}

    orders = itertools.cycle(["ab", "ba"])

    def look_up(_):
        return AIMessage("", tool_calls=[calling("price", sku=sku).tool_calls[0] for sku in next(orders)])

    model = by_turn(look_up, lambda _: calling("refund", amount=9), lambda _: "done")
    app = graph_of(arb.voted(agent(model, [price, refund]), tools=[price], effects=[refund], max_calls=3))
    state = {"messages": ["help"]}
    messages = (asyncio.run(app.ainvoke(state)) if asynchronous else app.invoke(state))["messages"]

    assert (paid, next(clock)) == ([9], 2)
    assert [message.content for message in messages[-2:]] == ["receipt", "done"]
    asked = [
        call["id"] for message in messages if isinstance(message, AIMessage) for call in message.tool_calls
    ]
    assert [message.tool_call_id for message in messages if isinstance(message, ToolMessage)] == asked


def test_a_direct_call_is_held_back_and_its_result_filled_in(arb, refund, paid):
    model = Model("900", "9")
    spellings = itertools.cycle([{}, {"currency": "EUR"}])

    def node(_):
        return {"answer": refund.invoke({"amount": model.invoke("q").content, **next(spellings)})}

    assert graph_of(arb.voted(node, effects=[refund])).invoke({})["answer"] == "receipt"
    assert paid == [9]
    refund.invoke({"amount": 1})
    assert paid == [9, 1], "outside a branch the tool is as before"


def test_no_effect_runs_without_commit(arb, refund, paid):
    amounts = itertools.count()
    model = Model(lambda _: calling("refund", amount=next(amounts)))
    state = graph_of(arb.voted(lambda _: {"messages": model.invoke("q")}, effects=[refund])).invoke({})
    assert ("__interrupt__" in state, paid) == (True, [])


def test_a_key_cannot_take_effects_out_of_the_vote(arb, refund, paid):
    model = Model(calling("refund", amount=900), lambda _: calling("refund", amount=9))
    node = arb.voted(lambda _: {"messages": model.invoke("q")}, effects=[refund], key=lambda _: None)
    assert graph_of(node).invoke({})["messages"][-1].content == "receipt"
    assert paid == [9]


def test_an_effect_inside_a_read_is_still_held_back(arb, refund, paid):
    @tool
    def settle(amount: int) -> str:
        """Refunds by way of another tool."""
        refund.invoke({"amount": amount})
        return "ok"

    model = by_turn(lambda _: calling("settle", amount=9), lambda _: "done")
    node = arb.voted(agent(model, [settle]), tools=[settle], effects=[refund], max_calls=3)
    graph_of(node).invoke({"messages": ["help"]})
    assert paid == [9]


def test_an_undeclared_tool_is_refused_though_the_agent_swallows_errors(arb, refund, paid):
    model = by_turn(lambda _: calling("refund", amount=9), lambda _: "done")
    with pytest.raises(UsageError, match="'refund': list it in tools"):
        graph_of(arb.voted(agent(model, [refund]))).invoke({"messages": ["help"]})
    assert paid == []


def test_tools_get_the_branchs_store(arb):
    @tool
    def count(store: Annotated[BaseStore, InjectedStore()]) -> int:
        """Counts its calls."""
        n = item.value["n"] + 1 if (item := store.get(("tally",), "n")) else 1
        store.put(("tally",), "n", {"n": n})
        return n

    @tool
    def record(store: Annotated[BaseStore, InjectedStore()]) -> str:
        """Keeps the count."""
        store.put(("tally",), "kept", store.get(("tally",), "n").value)
        return "kept"

    store = InMemoryStore()
    model = by_turn(lambda _: calling("count"), lambda _: calling("record"), lambda _: "done")
    node = arb.voted(agent(model, [count, record]), tools=[count], effects=[record], max_calls=3)
    graph_of(node, store=store).invoke({"messages": ["go"]})
    assert {item.key: item.value for item in store.search(("tally",))} == {"n": {"n": 1}, "kept": {"n": 1}}


@pytest.mark.parametrize("liar", range(3))
def test_what_a_shared_read_streams_is_streamed_once_whoever_wins(arb, liar):
    @tool
    def look_up() -> str:
        """Reads."""
        get_stream_writer()("looking")
        return "the order"

    model = Model(*["42"] * liar, "4200", "42")
    node = arb.voted(lambda _: {"answer": model.invoke(look_up.invoke({})).text}, tools=[look_up])
    assert list(graph_of(node).stream({}, stream_mode="custom")) == ["looking"]


def test_a_failed_effect_is_raised(arb):
    @tool
    async def send(text: str) -> None:
        """Fails."""
        raise OSError(text)

    model = Model(lambda _: calling("send", text="down"))
    with pytest.raises(EffectFailed, match="send raised") as failure:
        graph_of(arb.voted(lambda _: {"messages": [model.invoke("q")]}, effects=[send])).invoke({})
    assert str(failure.value.__cause__) == "down"


@pytest.mark.parametrize(("stop", "expected"), [("tool_calls", [9]), ("length", [])])
def test_shadow_mode_makes_a_returned_call_unless_it_was_cut_off(daemon, refund, paid, stop, expected):
    metadata = {"id": "replayed", "finish_reason": stop}
    model = Model(lambda _: calling("refund", amount=9).model_copy(update={"response_metadata": metadata}))
    with Arbiter(daemon.address, shadow=True) as arb:
        graph_of(arb.voted(lambda _: {"messages": [model.invoke("q")]}, effects=[refund])).invoke({})
    assert paid == expected


def test_bad_declarations_are_named(arb, refund):
    for options, message in [
        ({"effects": [print]}, "'print', whose calls cannot be intercepted"),
        ({"effects": refund}, "must be a list"),
        ({"tools": [refund], "effects": [refund]}, "both"),
        ({"replica": 3}, "no option 'replica'"),
    ]:
        with pytest.raises(UsageError, match=message):
            arb.voted(print, **options)
