"""A LangGraph graph whose scripted model lies once. It refunds the right amount, once.

Usage: python examples/python/refund.py [ADDRESS]
"""

import itertools
import sys
from typing import Any, TypedDict

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph

from arbiterd import Arbiter, pb


class State(TypedDict, total=False):
    request: str
    order_id: str
    amount: int
    receipt: str


model = GenericFakeChatModel(messages=itertools.chain(["4200"], itertools.repeat("42")))


@tool
def get_order(order_id: str) -> dict[str, Any]:
    """Looks an order up."""
    return {"total": 42}


def parse(state: State) -> State:
    return {"order_id": state["request"].split()[-1]}


def decide(state: State) -> State:
    order = get_order.invoke({"order_id": state["order_id"]})
    return {"amount": int(model.invoke(f"How much is owed on {order}?").text)}


def pay(state: State) -> State:
    print(f"refund({state['order_id']}, {state['amount']}) is carried out")
    return {"receipt": "R-1"}


def show(decision: pb.Decision) -> None:
    count = decision.count
    print(f"{decision.node_id}: {pb.Verdict.Name(decision.verdict)}, {count.support} of {count.replicas}")


def main(address: str = "localhost:7470") -> None:
    with Arbiter(address, workflow="refunds", on_decision=show) as arb:
        graph = StateGraph(State)
        graph.add_node("parse", arb.given(parse))
        graph.add_node("decide", arb.voted(decide, tools=[get_order], timeout=30))
        graph.add_node("pay", pay)
        graph.add_edge(START, "parse").add_edge("parse", "decide").add_edge("decide", "pay")
        request: State = {"request": "Please refund order A7"}
        print(graph.compile().invoke(request))


if __name__ == "__main__":
    main(*sys.argv[1:])
