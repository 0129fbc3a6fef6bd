"""A plan, research, act agent that meets every kind of trouble at once."""

import asyncio
import itertools
import json
from typing import Literal

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.globals import set_llm_cache
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, RetryPolicy
from models import Model, calling

from arbiterd import Arbiter


class State(MessagesState):
    orders: list[str]
    totals: dict[str, int]


@pytest.fixture
def cache():
    cache = InMemoryCache()
    set_llm_cache(cache)
    yield cache
    set_llm_cache(None)


def overloaded(_):
    raise ConnectionError("overloaded")


@pytest.mark.parametrize("asynchronous", [False, True])
def test_the_right_refund_is_made_exactly_once(start, cache, hang, decisions, asynchronous):
    daemon = start()
    arb = Arbiter(daemon.address, workflow="refunds", on_decision=decisions.append)
    refunds, clock, store = [], itertools.count(), InMemoryStore()

    @tool
    def get_order(order_id: str) -> dict:
        """Looks an order up."""
        return {"total": {"A": 30, "B": 12}[order_id], "fetched_at": next(clock)}

    @tool
    def refund(amount: int) -> str:
        """Pays the customer."""
        refunds.append(amount)
        return f"refunded {amount}"

    def total(messages):
        return json.dumps({"total": json.loads(messages[0].content)["total"]})

    planner = Model("A B")
    reader = Model(overloaded, hang, lambda messages: f"```json\n{total(messages)}\n```", total)
    actor = Model(calling("refund", amount=4200), lambda m: calling("refund", amount=int(m[0].content)))

    def plan(state: State):
        return {"orders": planner.invoke(state["messages"]).content.split(), "totals": {}}

    def research(state: State, store: BaseStore) -> Command[Literal["research", "act"]]:
        order_id, *rest = state["orders"]
        notes = store.get(("scratch",), "notes")
        store.put(("scratch",), "notes", {"seen": [*(notes.value["seen"] if notes else []), order_id]})
        text = reader.invoke(json.dumps(get_order.invoke({"order_id": order_id}))).content
        totals = state["totals"] | {order_id: json.loads(text.strip("`json\n"))["total"]}
        return Command(update={"orders": rest, "totals": totals}, goto="research" if rest else "act")

    def propose(state: State):
        return {"messages": [actor.invoke(str(sum(state["totals"].values())))]}

    graph = StateGraph(State)
    graph.add_node("plan", arb.voted(plan))
    voted_research = arb.voted(research, tools=[get_order], mask=["fetched_at"], timeout=1)
    graph.add_node("research", voted_research, retry_policy=RetryPolicy())
    graph.add_node("act", arb.voted(propose))
    graph.add_node("tools", ToolNode([refund]))
    graph.add_edge(START, "plan").add_edge("plan", "research").add_edge("act", "tools")
    app = graph.compile(checkpointer=InMemorySaver(), store=store)

    arguments = {"messages": ["Refund my orders"]}, {"configurable": {"thread_id": "1"}}
    state = asyncio.run(app.ainvoke(*arguments)) if asynchronous else app.invoke(*arguments)

    assert refunds == [42]
    assert isinstance(state["messages"][-1], ToolMessage)
    assert state["messages"][-1].content == "refunded 42"
    assert state["messages"][-1].tool_call_id == state["messages"][-2].tool_calls[0]["id"]
    assert store.get(("scratch",), "notes").value == {"seen": ["A", "B"]}
    assert not cache._cache, "a branch draws fresh samples"
    assert [decision.node_id for decision in decisions] == ["plan", "research", "research#2", "act"]
    assert daemon.metric('arbiter_remedies_total{action="rerun"') > 0
    assert {edge.target for edge in app.get_graph().edges if edge.source == "research"} == {"research", "act"}
