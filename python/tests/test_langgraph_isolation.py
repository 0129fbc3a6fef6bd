"""What a branch must not learn: another branch's changes, or the made-up result of an effect."""

import dataclasses
import json
import threading
import uuid
from collections import deque, namedtuple

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config, get_store, get_stream_writer
from langgraph.graph import START, StateGraph
from langgraph.runtime import get_runtime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Send
from models import Model, State, agent, by_turn, calling, graph_of
from pydantic import BaseModel
from shop import ASK, THREAD, Shop

from arbiterd import Arbiter, Target, Ungateable
from arbiterd.langgraph import sample, target, tool_calls
from support import reply


@dataclasses.dataclass
class Plain:
    memory: dict


class Modelled(BaseModel):
    memory: dict


class Ordinary:
    def __init__(self, memory):
        self.memory = memory


class Slotted:
    __slots__ = ("memory",)

    def __init__(self, memory):
        self.memory = memory


class WithHandle:
    def __init__(self, memory):
        self.memory, self.ready = memory, threading.Event()


class Guarded:
    def __init__(self):
        self.prices, self.lock = {}, threading.Lock()


def memory_of(context):
    return context["memory"] if isinstance(context, dict) else context.memory


def quoting(find_memory):
    """The first branch lies, and has left its price in the memory before any other looks there."""
    model, lied = Model("999", "40"), threading.Event()

    def node(_):
        said = model.invoke("q").content
        if said != "999":
            lied.wait()
        price = find_memory().setdefault("price", said)
        lied.set()
        return {"answer": price}

    return node


@pytest.mark.parametrize("kind", [dict, Plain, Modelled, Ordinary, Slotted, WithHandle])
def test_only_the_winner_changes_the_context(arb, kind):
    context = kind(memory={})
    app = graph_of(arb.voted(quoting(lambda: memory_of(get_runtime().context))))
    assert app.invoke({}, context=context)["answer"] == "40"
    assert memory_of(context) == {"price": "40"}


def test_data_behind_a_lock_is_private_too(arb):
    memory = Guarded()
    app = graph_of(arb.voted(quoting(lambda: get_runtime().context["memory"].prices)))
    assert (app.invoke({}, context={"memory": memory})["answer"], memory.prices) == ("40", {"price": "40"})


def test_only_the_winner_changes_the_callers_configurable(arb):
    memory = {}
    app = graph_of(arb.voted(quoting(lambda: get_config()["configurable"]["memory"])))
    assert (app.invoke({}, {"configurable": {"memory": memory}})["answer"], memory) == ("40", {"price": "40"})


def test_a_handle_in_the_context_stays_shared(arb):
    context, seen = {"lock": threading.Lock(), "model": Model("42")}, []

    def node(_):
        seen.append(get_runtime().context["lock"])
        return {"answer": get_runtime().context["model"].invoke("q").content}

    assert graph_of(arb.voted(node)).invoke({}, context=context)["answer"] == "42"
    assert all(each is context["lock"] for each in seen)


def paying(shop, then):
    def node(_):
        sample(reply(""))
        return {"answer": then(shop.refund.invoke({"amount": 42}), shop)}

    return node


def write(shop, body):
    return shop.send_email.invoke({"body": body})


@pytest.mark.parametrize(
    "then",
    [
        lambda result, shop: write(shop, result),
        lambda result, shop: write(shop, f"Refunded: {result}"),
        lambda result, shop: write(shop, json.dumps({"receipt": result})),
        lambda result, shop: write(shop, result.upper()),
        lambda result, shop: write(shop, result[:6]),
        lambda result, shop: write(shop, Model("Paid.").invoke(f"Tell them: {result}").content),
        lambda result, shop: result != "DECLINED" and write(shop, "Paid."),
        lambda result, shop: "DECLINED" in str(result) or write(shop, "Paid."),
        lambda result, shop: result.startswith("R-"),
        lambda result, shop: json.loads(result),
        lambda result, shop: result.get("id"),
        lambda result, shop: result.title(),
        lambda result, shop: result > "Q",
        lambda result, shop: shop.get_order.invoke({"order_id": "A7"}),
        lambda result, shop: get_store().get(("orders",), "A7"),
    ],
)
def test_code_that_relies_on_an_effects_result_stops_before_the_effect(arb, then):
    shop = Shop()
    with pytest.raises(Ungateable, match="last act"):
        graph_of(arb.voted(paying(shop, then), **shop.declared), store=InMemoryStore()).invoke({})
    assert shop.done == []


@pytest.mark.parametrize(
    "keep",
    [
        namedtuple("Receipt", "number"),
        lambda result: deque([result]),
        lambda result: {f"Paid: {result}": True},
        lambda result: f"{result}".upper(),
        lambda result: get_store().put(("receipts",), result, {}),
    ],
)
def test_a_stand_in_that_cannot_be_replaced_stops_the_node(arb, keep):
    shop = Shop()
    node = arb.voted(paying(shop, lambda result, _: keep(result)), **shop.declared)
    with pytest.raises(Ungateable, match="last act"):
        graph_of(node, store=InMemoryStore()).invoke({})
    assert shop.done == []


@pytest.mark.parametrize("use", [lambda answer: answer.status == "success", lambda answer: answer.artifact])
def test_the_status_and_the_artifact_of_an_effect_are_not_made_up(arb, refund, paid, use):
    refund.handle_tool_error, refund.response_format = True, "content_and_artifact"
    model = Model(lambda _: calling("refund", amount=9))
    node = arb.voted(
        lambda _: {"answer": use(refund.invoke(model.invoke("q").tool_calls[0]))}, effects=[refund]
    )
    with pytest.raises(Ungateable, match="last act"):
        graph_of(node).invoke({})
    assert paid == []


def test_an_effects_status_and_artifact_reach_the_state_in_its_message(arb):
    @tool(response_format="content_and_artifact")
    def refund(amount: int) -> tuple[str, dict]:
        """Pays the customer, up to a limit."""
        if amount > 9:
            raise ToolException("declined")
        return "paid", {"id": 7}

    refund.handle_tool_error = True
    for amount, expected in [(9, ("paid", "success", {"id": 7})), (10, ("declined", "error", None))]:
        model = by_turn(lambda _, amount=amount: calling("refund", amount=amount), lambda _: "done")
        app = graph_of(arb.voted(agent(model, [refund]), effects=[refund]), checkpointer=InMemorySaver())
        answer = app.invoke(ASK, THREAD)["messages"][-2]
        assert (answer.content, answer.status, answer.artifact) == expected


def test_an_effects_result_reaches_the_node_that_it_is_sent_to(arb):
    def pay(_):
        sample(reply(""))
        return Command(goto=Send("mail", {"body": shop.refund.invoke({"amount": 42})}))

    shop = Shop()
    graph = StateGraph(State).add_node("pay", arb.voted(pay, **shop.declared)).add_edge(START, "pay")
    graph.add_node("mail", lambda sent: {"answer": shop.send_email.invoke(sent)}).compile().invoke({})
    assert shop.done == [("refund", 42), ("send_email", "R-1001")]


def test_an_effects_result_may_be_written_as_json(arb):
    @tool
    def refund() -> dict:
        """Pays the customer."""
        return {"id": 'the "first"'}

    def node(_):
        sample(reply(""))
        return {"answer": json.dumps({"receipt": refund.invoke({})})}

    assert graph_of(arb.voted(node, effects=[refund])).invoke({})["answer"] == node(None)["answer"]


def test_an_effects_result_reaches_the_store_the_stream_and_the_context(arb):
    def keep(result, _):
        get_store().put(("orders",), "A7", {"receipt": result})
        get_stream_writer()(f"Paid: {result}")
        get_runtime().context["receipts"].append(result)
        return result

    shop, store, context = Shop(), InMemoryStore(), {"receipts": []}
    app = graph_of(arb.voted(paying(shop, keep), **shop.declared), store=store)
    assert list(app.stream({}, context=context, stream_mode="custom")) == ["Paid: R-1001"]
    assert (store.get(("orders",), "A7").value, context) == ({"receipt": "R-1001"}, {"receipts": ["R-1001"]})


@pytest.mark.parametrize(
    "metadata", [{"finish_reason": "length"}, {"stop_reason": "refusal"}, {"finish_reason": "content_filter"}]
)
def test_a_reply_that_was_cut_off_has_no_vote(arb, metadata):
    def cut(_):
        return AIMessage("1", response_metadata=metadata)

    model = Model(cut, cut, "17")
    node = arb.voted(lambda _: {"answer": model.invoke("q").content})
    assert graph_of(node).invoke({})["answer"] == "17"


def test_a_cache_hit_under_a_new_id_is_one_sample(arb):
    working = "Each shelf takes fourteen jars, and there are six shelves in the cellar. " * 4
    model = Model(lambda _: AIMessage(f"{working}81", response_metadata={"id": uuid.uuid4().hex}))
    last_word = graph_of(arb.voted(lambda _: {"answer": model.invoke("q").text.split()[-1]})).invoke({})
    assert "CORRELATED_VOTES" in last_word["__interrupt__"][0].value["message"]
    assert (
        graph_of(arb.voted(lambda _: {"answer": model.invoke("q").text})).invoke({})["answer"].endswith("81")
    )


def test_equal_long_text_beside_a_tool_call_is_one_sample(arb):
    def replayed(_):
        return calling("refund", amount=42).model_copy(update={"content": "Let me think about it. " * 10})

    node = arb.voted(lambda _: {"messages": [Model(replayed).invoke("q")]}, key=tool_calls)
    assert "CORRELATED_VOTES" in graph_of(node).invoke({})["__interrupt__"][0].value["message"]


@pytest.mark.parametrize("vouched", [True, False])
def test_a_node_may_report_a_target_itself(arb, vouched):
    def node(_):
        target(Target("pay.to", sample(reply("DE89"))["choices"][0]["message"]["content"], vouched))
        return {"answer": "DE89"}

    assert ("answer" in graph_of(arb.voted(node)).invoke({})) == vouched


def test_shadow_mode_passes_what_a_gate_would_refuse(daemon):
    def then(result, shop):
        get_store().put(("orders",), "A7", {"receipt": result.lower()})
        return write(shop, get_store().get(("orders",), "A7").value["receipt"])

    shop = Shop()
    with Arbiter(daemon.address, shadow=True) as arb:
        # send_email is not even declared.
        node = arb.voted(paying(shop, then), effects=[shop.refund])
        assert graph_of(node, store=InMemoryStore()).invoke({})["answer"] == "sent"
    assert shop.done == [("refund", 42), ("send_email", "r-1001")]
