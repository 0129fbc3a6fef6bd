"""The ways in which real nodes call an effect. Each must run it once, as it was asked for."""

import dataclasses
import ipaddress
import itertools
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.graph import START, StateGraph, add_messages
from langgraph.prebuilt import InjectedState, ToolRuntime
from models import Model, agent, by_turn, calling, graph_of
from pydantic import BaseModel, Field, SecretStr

from arbiterd import Arbiter, UsageError


def returning(model):
    return lambda _: {"messages": [model.invoke("q")]}


@pytest.mark.parametrize(
    "answer",
    [
        lambda refund, call: refund.invoke(call),
        lambda refund, call: ToolMessage(refund.invoke(call["args"]), tool_call_id=call["id"]),
        lambda refund, call: ToolMessage(f"{refund.invoke(call['args'])}", tool_call_id=call["id"]),
        lambda refund, call: {
            "role": "tool",
            "content": refund.invoke(call["args"]),
            "tool_call_id": call["id"],
        },
        lambda refund, call: {
            "role": "tool",
            "content": refund.invoke(call).content,
            "tool_call_id": call["id"],
        },
    ],
)
def test_a_node_that_answers_the_call_itself(arb, refund, paid, answer):
    model = Model(lambda _: calling("refund", amount=9))

    def node(_):
        reply = model.invoke("q")
        return {"messages": [reply, answer(refund, reply.tool_calls[0])]}

    messages = graph_of(arb.voted(node, effects=[refund], max_calls=3)).invoke({})["messages"]
    assert (paid, [(m.type, m.content) for m in messages]) == ([9], [("ai", ""), ("tool", "receipt")])


@pytest.mark.parametrize("call", [lambda r, c: r.invoke(c).content, lambda r, c: r.invoke(c["args"])])
def test_a_node_that_keeps_the_result_elsewhere(arb, refund, paid, call):
    model = Model(lambda _: calling("refund", amount=9))

    def node(_):
        reply = model.invoke("q")
        return {"messages": [reply], "answer": f"Got a {call(refund, reply.tool_calls[0])}."}

    assert (graph_of(arb.voted(node, effects=[refund])).invoke({})["answer"], paid) == ("Got a receipt.", [9])


@pytest.mark.parametrize("shadow", [False, True])
@pytest.mark.parametrize(("amount", "config"), [(5, None), (9, {"configurable": {"user": "ann"}})])
def test_a_call_that_the_node_altered_is_not_also_made_as_asked(daemon, refund, paid, shadow, amount, config):
    model = Model(lambda _: calling("refund", amount=9))

    def node(_):
        reply = model.invoke("q")
        refund.invoke({"amount": amount}, config)
        return {"messages": [reply]}

    with Arbiter(daemon.address, shadow=shadow) as arb:
        graph_of(arb.voted(node, effects=[refund])).invoke({})
    assert paid == [amount]


class Modelled(BaseModel):
    messages: Annotated[list, add_messages] = []
    answer: Any = None


@dataclasses.dataclass
class Plain:
    messages: Annotated[list, add_messages] = dataclasses.field(default_factory=list)
    answer: Any = None


@pytest.mark.parametrize("schema", [Modelled, Plain])
def test_an_update_that_is_an_object(arb, refund, paid, schema):
    model, tip = Model(lambda _: calling("refund", amount=9)), refund.model_copy(update={"name": "tip"})
    node = arb.voted(
        lambda _: schema(answer=tip.invoke({"amount": 1}), messages=[model.invoke("q")]),
        effects=[refund, tip],
    )
    state = StateGraph(schema).add_node("node", node).add_edge(START, "node").compile().invoke({})
    assert (paid, state["answer"], state["messages"][-1].content) == ([1, 9], "receipt", "receipt")


@pytest.mark.parametrize("kind", [ipaddress.IPv4Address, SecretStr])
def test_rich_arguments_are_voted_on_as_the_model_gave_them(arb, paid, kind):
    class Arguments(BaseModel):
        target: kind
        once: uuid.UUID = Field(default_factory=uuid.uuid4)

    @tool(args_schema=Arguments)
    def block(target, once=None):
        """Blocks."""
        paid.append(target)

    serial = itertools.count()
    split = Model(lambda _: calling("block", target=f"10.0.0.{next(serial)}"))
    assert "__interrupt__" in graph_of(arb.voted(returning(split), effects=[block], key=bool)).invoke({})
    agreed = Model(lambda _: calling("block", target="10.0.0.1"))
    graph_of(arb.voted(returning(agreed), effects=[block], max_calls=3)).invoke({})
    assert paid == [kind("10.0.0.1")]


def test_the_callers_config_is_voted_on_and_kept(arb, paid):
    @tool
    def pay(amount: int, config: RunnableConfig) -> None:
        """Pays."""
        paid.append(config["configurable"]["account"])

    model = Model("thief", "customer")

    def node(_):
        pay.invoke({"amount": 5}, {"configurable": {"account": model.invoke("q").content}})

    graph_of(arb.voted(node, effects=[pay])).invoke({}, {"configurable": {"account": "house"}})
    assert paid == ["customer"]


def test_an_effect_gets_the_real_context(arb, paid):
    @tool
    def send(text: str, runtime: ToolRuntime[Any, Any]) -> None:
        """Sends."""
        runtime.context["outbox"].append(text)

    model = by_turn(lambda _: calling("send", text="hi"), lambda _: "done")
    graph_of(arb.voted(agent(model, [send]), effects=[send])).invoke(
        {"messages": ["go"]}, context={"outbox": paid}
    )
    assert paid == ["hi"]


def test_parallel_calls_run_in_the_order_asked(arb, refund, paid):
    calls = [calling("refund", amount=amount).tool_calls[0] for amount in (3, 1, 2, 2)]
    model, orders = Model(lambda _: AIMessage("", tool_calls=calls)), itertools.permutations(calls)
    lock = threading.Lock()

    def node(_):
        reply = model.invoke("q")
        with lock:
            order = next(itertools.islice(orders, 6, None))
        return {"messages": [reply, *map(refund.invoke, order)]}

    graph_of(arb.voted(node, effects=[refund], max_calls=3)).invoke({})
    assert paid == [3, 1, 2, 2]


def test_a_returned_message_cannot_have_arguments_injected(arb, paid):
    @tool
    def by_state(state: Annotated[dict, InjectedState]) -> None:
        """Needs a ToolNode."""

    @tool
    def by_runtime(runtime: ToolRuntime) -> None:
        """Needs a ToolNode."""

    @tool
    def by_id(call_id: Annotated[str, InjectedToolCallId]) -> None:
        """Does not."""
        paid.append(call_id)

    def run(effect):
        return graph_of(arb.voted(returning(Model(lambda _: calling(effect.name))), effects=[effect])).invoke(
            {}
        )

    for effect in (by_state, by_runtime):
        with pytest.raises(UsageError, match="injected: call it by a ToolNode"):
            run(effect)
    assert [run(by_id)["messages"][-1].tool_call_id] == paid


def test_a_loop_may_reuse_its_arguments(arb, refund, paid):
    def node(_):
        arguments = {"currency": Model("EUR").invoke("q").content}
        for amount in (1, 2):
            arguments["amount"] = amount
            refund.invoke(arguments)

    graph_of(arb.voted(node, effects=[refund])).invoke({})
    assert paid == [1, 2]


@pytest.mark.parametrize("shadow", [False, True])
def test_an_effect_in_a_thread_pool_runs_once(daemon, refund, paid, shadow):
    model = Model(lambda _: calling("refund", amount=9))

    def node(_):
        reply = model.invoke("q")
        return {"messages": [reply, *pool.map(refund.invoke, reply.tool_calls)]}

    with ThreadPoolExecutor(2) as pool, Arbiter(daemon.address, shadow=shadow) as arb:
        state = graph_of(arb.voted(node, effects=[refund])).invoke({})
        pool.submit(refund.invoke, {"amount": 1}).result()
    assert (paid, state["messages"][-1].content) == ([9, 1], "receipt")


def test_an_effect_may_call_a_voted_model(arb, paid):
    writer = arb.voted(Model("Sorry."))

    @tool
    def apologize() -> None:
        """Writes to the customer."""
        paid.append(writer.invoke("q").content)

    graph_of(arb.voted(returning(Model(lambda _: calling("apologize"))), effects=[apologize])).invoke({})
    assert paid == ["Sorry."]


def test_a_call_id_that_is_used_again_does_not_hide_a_call(arb, refund, paid):
    @tool
    def look_up() -> int:
        """Reads."""
        return 9

    def numbered(name, **arguments):
        return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": "call_0"}])

    reader = Model(lambda _: numbered("look_up"))
    actor = Model(numbered("refund", amount=900), lambda _: numbered("refund", amount=9))

    def node(_):
        first = reader.invoke("q")
        return {"messages": [first, look_up.invoke(first.tool_calls[0]), actor.invoke("q")]}

    graph_of(arb.voted(node, tools=[look_up], effects=[refund])).invoke({})
    assert paid == [9]
