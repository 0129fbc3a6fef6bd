"""A shop's tools, a real ChatOpenAI that follows a script, and the stock agents that join them."""

import asyncio
import itertools
import json
import uuid
import warnings

import httpx
import pytest
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, create_react_agent, tools_condition
from langgraph.types import interrupt

ASK = {"messages": [("user", "Refund order A7.")]}
THREAD = {"configurable": {"thread_id": "1"}}
LOOK_UP = ("get_order", {"order_id": "A7"})
REFUND = ("refund", {"amount": 42})
WRITE = ("send_email", {"body": "Hello"})


class Shop:
    """`done` lists the effects that have happened. The tools named in `asks` interrupt before they act."""

    def __init__(self, declines=False, mail_failures=0, asks=()):
        self.done = done = []
        failures = iter(range(mail_failures))

        def act(name, argument):
            if name in asks:
                argument = (argument, interrupt(f"{name}?"))
            done.append((name, argument))

        @tool
        def get_order(order_id: str) -> dict:
            """Looks an order up."""
            return {"refunded": any(name == "refund" for name, _ in done)}

        @tool
        def refund(amount: int) -> str:
            """Pays the customer."""
            return "DECLINED" if declines else act("refund", amount) or "R-1001"

        @tool
        def send_email(body: str) -> str:
            """Writes to the customer."""
            if next(failures, None) is not None:
                raise ConnectionError("the mail server is down")
            return act("send_email", body) or "sent"

        self.get_order, self.refund, self.send_email = self.tools = [get_order, refund, send_email]


def chat_model(script, **options):
    """`script(results of the tools so far, number of the call)` gives a text or a list of calls."""
    numbers = itertools.count()

    def serve(request):
        body = json.loads(request.content)
        said = script([each["content"] for each in body["messages"] if each["role"] == "tool"], next(numbers))
        message = {"role": "assistant", "content": said if isinstance(said, str) else None}
        if not isinstance(said, str):
            message["tool_calls"] = [_call(index, *each) for index, each in enumerate(said)]
        choice = {"index": 0, "finish_reason": "stop", "delta" if body.get("stream") else "message": message}
        usage = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
        reply = {"id": f"chatcmpl-{uuid.uuid4().hex}", "model": "m", "choices": [choice], "usage": usage}
        if body.get("stream"):
            events = f"data: {json.dumps(reply)}\n\ndata: [DONE]\n\n"
            return httpx.Response(200, text=events, headers={"content-type": "text/event-stream"})
        return httpx.Response(200, json=reply)

    transport = httpx.MockTransport(serve)
    return ChatOpenAI(
        model="m",
        api_key="none",
        base_url="http://127.0.0.1:1/v1",
        http_client=httpx.Client(transport=transport),
        http_async_client=httpx.AsyncClient(transport=transport),
        max_retries=0,
        **options,
    )


def _call(index, name, arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"index": index, "id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}


def in_turn(*moves):
    """A script that makes a move for each result so far."""
    return lambda seen, _: moves[min(len(seen), len(moves) - 1)]


def react_agent(model, tools, **options):
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return create_react_agent(model, tools, **options)


def create_agent(model, tools, **options):
    return pytest.importorskip("langchain.agents").create_agent(model, tools, **options)


def calling_model(model):
    return lambda state: {"messages": [model.invoke(state["messages"])]}


def alone(node, saver=None, store=None, **options):
    graph = StateGraph(MessagesState).add_node("node", node, **options).add_edge(START, "node")
    return graph.compile(checkpointer=saver or InMemorySaver(), store=store)


def tool_loop(node, tools):
    graph = StateGraph(MessagesState).add_node("agent", node).add_node("tools", ToolNode(tools))
    graph.add_edge(START, "agent").add_conditional_edges("agent", tools_condition).add_edge("tools", "agent")
    return graph.compile(checkpointer=InMemorySaver())


def invoke_sync(app, start, **options):
    return app.invoke(start, THREAD, **options)


def invoke_async(app, start, **options):
    return asyncio.run(app.ainvoke(start, THREAD, **options))


both_ways = pytest.mark.parametrize("invoke", [invoke_sync, invoke_async], ids=["sync", "async"])


def transcript(state):
    return [(message.type, message.text) for message in state["messages"]]
