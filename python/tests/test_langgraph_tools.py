"""A voted node may call the tools that it lists, and no other."""

import asyncio
import contextlib
import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.messages import AIMessage
from langchain_core.runnables.config import ContextThreadPoolExecutor
from langchain_core.tools import BaseTool, tool
from langgraph.config import get_stream_writer
from langgraph.prebuilt import InjectedStore
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from models import Model, agent, asking, by_turn, calling, graph_of

from arbiterd import Arbiter, UsageError


def in_a_pool(pool, *arguments):
    with pool:
        return pool.submit(*arguments).result()


@pytest.mark.parametrize(
    "call",
    [
        lambda tool, _: tool.invoke({"amount": 9}),
        lambda tool, _: tool.run({"amount": 9}),
        lambda tool, _: tool.invoke({"amount": 9}, {"callbacks": []}),
        lambda tool, _: tool.batch([{"amount": 9}] * 2),
        lambda tool, _: tool.with_retry(wait_exponential_jitter=False).invoke({"amount": 9}),
        lambda tool, _: asyncio.run(tool.ainvoke({"amount": 9})),
        lambda tool, _: in_a_pool(ContextThreadPoolExecutor(), tool.invoke, {"amount": 9}),
        lambda tool, config: in_a_pool(ThreadPoolExecutor(), tool.invoke, {"amount": 9}, config),
    ],
)
def test_an_unlisted_tool_never_runs_though_the_node_catches_everything(arb, refund, paid, call):
    def node(_, config):
        answer = Model("paid").invoke("q").text
        with contextlib.suppress(BaseException):
            call(refund, config)
        return {"answer": answer}

    with pytest.raises(UsageError, match="'refund': list it in tools"):
        graph_of(arb.voted(node)).invoke({})
    assert paid == []


@pytest.mark.parametrize("name", ["langgraph_app", "openai_agent"])
def test_the_name_of_the_nodes_file_changes_nothing(arb, refund, paid, name):
    module = {"__name__": name, "refund": refund}
    exec(
        compile("def node(_): return {'answer': refund.invoke({'amount': 9})}", f"{name}.py", "exec"), module
    )
    with pytest.raises(UsageError, match="'refund'"):
        graph_of(arb.voted(module["node"])).invoke({})
    assert paid == []


def test_a_listed_tool_may_not_call_an_unlisted_one(arb, refund, paid):
    @tool
    def settle(amount: int) -> str:
        """Refunds by way of another tool."""
        return refund.invoke({"amount": amount})

    model = by_turn(lambda _: calling("settle", amount=9), lambda _: "done")
    with pytest.raises(UsageError, match="'refund'"):
        graph_of(arb.voted(agent(model, [settle]), tools=[settle])).invoke({"messages": ["help"]})
    assert paid == []


def test_a_vote_patches_nothing(arb):
    graph_of(arb.voted(asking(Model("42")))).invoke({})
    for method in (BaseTool.run, BaseTool.arun, InMemoryCache.lookup, ThreadPoolExecutor.submit):
        assert not hasattr(method, "__wrapped__")


@pytest.mark.parametrize("asynchronous", [False, True])
def test_each_branch_reads_for_itself_in_any_order(arb, asynchronous):
    clock, orders = itertools.count(), itertools.cycle(["ab", "ba"])

    @tool
    def price(sku: str, currency: str = "EUR") -> dict:
        """Looks a price up."""
        return {"price": 9, "at": next(clock)}

    def look_up(_):
        return AIMessage("", tool_calls=[calling("price", sku=sku).tool_calls[0] for sku in next(orders)])

    needed = [("price", {"sku": "a", "currency": "EUR"})]
    options = {"mask": ["at"], "history": "same_history", "require": needed, "lead": 3, "max_calls": 3}
    app = graph_of(arb.voted(agent(by_turn(look_up, lambda _: "18"), [price]), tools=[price], **options))
    state = {"messages": ["help"]}
    messages = (asyncio.run(app.ainvoke(state)) if asynchronous else app.invoke(state))["messages"]
    assert (messages[-1].text, next(clock)) == ("18", 6)


def test_one_early_read_of_a_filling_cache_is_not_eight(arb):
    reads = itertools.count()

    @tool
    def search(query: str) -> str:
        """Searches."""
        return "partial" if next(reads) < 4 else "full"

    echo = Model(lambda prompt: prompt[0].text)
    node = arb.voted(lambda _: {"answer": echo.invoke(search.invoke("q")).text}, tools=[search], replicas=8)
    assert graph_of(node).invoke({})["answer"] == "full"


def test_tools_get_the_branchs_store(arb):
    @tool
    def count(store: Annotated[BaseStore, InjectedStore()]) -> int:
        """Counts its calls."""
        n = item.value["n"] + 1 if (item := store.get(("tally",), "n")) else 1
        store.put(("tally",), "n", {"n": n})
        return n

    store, model = InMemoryStore(), by_turn(lambda _: calling("count"), lambda _: "done")
    node = arb.voted(agent(model, [count]), tools=[count], max_calls=3)
    graph_of(node, store=store).invoke({"messages": ["go"]})
    assert store.get(("tally",), "n").value == {"n": 1}


def test_what_a_tool_streams_is_streamed_once(arb):
    @tool
    def look_up() -> str:
        """Reads."""
        get_stream_writer()("looking")
        return "the order"

    node = arb.voted(lambda _: {"answer": Model("42").invoke(look_up.invoke({})).text}, tools=[look_up])
    assert list(graph_of(node).stream({}, stream_mode="custom")) == ["looking"]


def test_a_call_id_that_is_used_again_does_not_hide_a_call(arb):
    @tool
    def look_up() -> int:
        """Reads."""
        return 9

    def numbered(name, **arguments):
        return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": "call_0"}])

    actor = Model(numbered("refund", amount=900), lambda _: numbered("refund", amount=9))

    def node(_):
        first = Model(lambda _: numbered("look_up")).invoke("q")
        return {"messages": [first, look_up.invoke(first.tool_calls[0]), actor.invoke("q")]}

    state = graph_of(arb.voted(node, tools=[look_up])).invoke({})
    assert state["messages"][-1].tool_calls[0]["args"] == {"amount": 9}


def test_in_shadow_mode_only_the_program_itself_calls_an_unlisted_tool(daemon, refund, paid, caplog):
    with Arbiter(daemon.address, shadow=True) as arb:
        state = graph_of(arb.voted(lambda _: {"answer": refund.invoke({"amount": 9})})).invoke({})
    assert (state["answer"], paid) == ("receipt", [9])
    assert "which a gate would stop" in caplog.text


def test_bad_declarations_are_named(arb, refund):
    for options, message in [
        ({"tools": [print]}, "'print', whose calls cannot be seen"),
        ({"tools": refund}, "must be a list"),
        ({"effects": [refund]}, "no option 'effects'.*ToolNode"),
        ({"memoize": True}, "Cache in the tool"),
        ({"replica": 3}, "no option 'replica'"),
    ]:
        with pytest.raises(UsageError, match=message):
            arb.voted(print, **options)


def test_a_tool_that_only_shares_a_listed_name_does_not_run(arb, refund, paid):
    @tool("refund")
    def look_up(amount: int) -> str:
        """Says whether a refund would be allowed."""
        return "yes"

    with pytest.raises(UsageError, match="called the tool 'refund'"):
        graph_of(arb.voted(lambda _: {"answer": refund.invoke({"amount": 1})}, tools=[look_up])).invoke({})
    assert paid == []


def test_the_review_names_the_volatile_field(arb):
    clock = itertools.count()

    @tool
    def get_order(order_id: str) -> dict:
        """Looks an order up."""
        return {"total": 42, "at": next(clock)}

    def node(_):
        return {"answer": Model("42").invoke(str(get_order.invoke("A7"))).text}

    review = graph_of(arb.voted(node, tools=[get_order])).invoke({})["__interrupt__"][0].value
    assert "mask=['at']" in review["message"]
