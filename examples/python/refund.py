"""A LangGraph agent whose scripted model lies once. It refunds the right amount, once.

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


def scripted(*answers: str) -> GenericFakeChatModel:
    return GenericFakeChatModel(messages=itertools.chain(answers, itertools.repeat(answers[-1])))


researcher, actor = scripted("4200", "42"), scripted("42")


@tool
def get_order(order_id: str) -> dict[str, Any]:
    """Looks an order up."""
    print(f"get_order({order_id}) is called")
    return {"total": 42}


@tool
def refund(order_id: str, amount: int) -> str:
    """Pays the customer back."""
    print(f"refund({order_id}, {amount}) is carried out")
    return "R-1"


def plan(state: State) -> State:
    return {"order_id": state["request"].split()[-1]}


def research(state: State) -> State:
    order = get_order.invoke({"order_id": state["order_id"]})
    return {"amount": int(researcher.invoke(f"How much is owed on {order}?").text)}


def propose(state: State) -> State:
    amount = int(actor.invoke(f"{state['amount']} is owed. How much do we refund?").text)
    return {"receipt": refund.invoke({"order_id": state["order_id"], "amount": amount})}


def show(decision: pb.Decision) -> None:
    count = decision.count
    print(f"{decision.node_id}: {pb.Verdict.Name(decision.verdict)}, {count.support} of {count.replicas}")


def main(address: str = "localhost:7470") -> None:
    with Arbiter(address, workflow="refunds", on_decision=show) as arb:
        graph = StateGraph(State)
        graph.add_node("plan", arb.given(plan))
        graph.add_node("research", arb.voted(research, replicas=3, tools=[get_order], timeout=30))
        graph.add_node("act", arb.voted(propose, replicas=3, effects=[refund]))
        graph.add_edge(START, "plan").add_edge("plan", "research").add_edge("research", "act")
        request: State = {"request": "Please refund order A7"}
        print(graph.compile().invoke(request))


if __name__ == "__main__":
    main(*sys.argv[1:])
