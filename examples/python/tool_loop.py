"""The usual agent loop, gated in one line. One sample asks for a refund of 4200, and is outvoted.

Usage: python examples/python/tool_loop.py [ADDRESS]
"""

import itertools
import sys
import uuid

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from arbiterd import Arbiter
from arbiterd.langgraph import tool_calls

amounts = itertools.chain([4200], itertools.repeat(42))


@tool
def refund(amount: int) -> str:
    """Pays the customer back."""
    print(f"refund({amount}) is carried out")
    return "R-1"


def scripted_reply(last: AnyMessage) -> AIMessage:
    if isinstance(last, ToolMessage):
        return AIMessage(f"Your refund has the number {last.text}.")
    call = {"name": "refund", "args": {"amount": next(amounts)}, "id": uuid.uuid4().hex}
    return AIMessage("", tool_calls=[call])


def call_model(state: MessagesState) -> MessagesState:
    model = GenericFakeChatModel(messages=iter([scripted_reply(state["messages"][-1])]))
    return {"messages": [model.invoke(state["messages"])]}


def main(address: str = "localhost:7470") -> None:
    with Arbiter(address, workflow="refunds") as arb:
        graph = StateGraph(MessagesState)
        graph.add_node("agent", arb.voted(call_model, key=tool_calls, on_cost=print))
        graph.add_node("tools", ToolNode([refund]))
        graph.add_edge(START, "agent").add_conditional_edges("agent", tools_condition)
        graph.add_edge("tools", "agent")
        request: MessagesState = {"messages": [HumanMessage("Please refund order A7.")]}
        print(graph.compile().invoke(request)["messages"][-1].text)


if __name__ == "__main__":
    main(*sys.argv[1:])
