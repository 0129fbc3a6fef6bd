"""A thread that stops for a person goes on from there, in this process or another."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Send
from models import Model, graph_of
from shop import ASK, REFUND, THREAD, Shop, alone, both_ways, calling_model, chat_model, in_turn, tool_loop

from arbiterd.langgraph import tool_calls


def split(seen, number):
    return "Done." if seen else [("refund", {"amount": 10 + number})]


def question(state):
    return state["__interrupt__"][0].value


@both_ways
@pytest.mark.parametrize("nested", [False, True])
def test_a_reviewer_approves_one_proposal(arb, invoke, nested):
    shop, saver = Shop(asks=["refund"]), InMemorySaver()

    def resume(start):
        node = arb.voted(calling_model(chat_model(split)), key=tool_calls, max_calls=3)
        app = tool_loop(node, shop.tools).builder.compile(checkpointer=None if nested else saver)
        return invoke(alone(app, saver) if nested else app, start)

    chosen = next(index for index, text in enumerate(question(resume(ASK))["proposals"]) if ":11" in text)
    for wrong in ({"approve": 3}, {"approve": True}, "yes"):
        assert "is not an answer" in question(resume(Command(resume=wrong)))["message"]
    assert question(resume(Command(resume={"approve": chosen}))) == "refund?"
    assert resume(Command(resume="pay"))["messages"][-1].text == "Done."
    assert shop.done == [("refund", (11, "pay"))]


def test_a_resume_after_a_tool_failed_does_not_vote_on_its_call_again(arb, decisions):
    shop = Shop(mail_failures=1)
    model = chat_model(in_turn([REFUND], [("send_email", {"body": "Hello"})], "Done."))
    app = tool_loop(arb.voted(calling_model(model), key=tool_calls), shop.tools)
    with pytest.raises(ConnectionError):
        app.invoke(ASK, THREAD)
    app.invoke(None, THREAD)
    assert (shop.done, len(decisions)) == ([("refund", 42), ("send_email", "Hello")], 3)


def test_an_approved_proposal_brings_its_store_writes(arb):
    model, store = Model(*"abc"), InMemoryStore()

    def node(_):
        said = model.invoke("q").text
        get_store().put(("notes",), said, {})
        return {"answer": said}

    app = graph_of(arb.voted(node, max_calls=3), checkpointer=InMemorySaver(), store=store)
    app.invoke({}, THREAD)
    assert app.invoke(Command(resume={"approve": 1}), THREAD)["answer"] == "b"
    assert [item.key for item in store.search(("notes",))] == ["b"]


def test_an_answer_approves_nothing_that_its_giver_has_not_seen(arb):
    first = arb.voted(Model(*"aaa", *"xyz"), lead=3, max_calls=3)
    second = arb.voted(Model(*"bcd"), lead=3, max_calls=3)

    def node(_):
        return {"answer": first.invoke("q").text + second.invoke("q").text}

    app = graph_of(node, checkpointer=InMemorySaver())
    assert '"b"' in question(app.invoke({}, THREAD))["proposals"][0]
    # The node starts over, and this time its first vote is split.
    assert '"x"' in question(app.invoke(Command(resume={"approve": 0}), THREAD))["proposals"][0]
    assert '"b"' in question(app.invoke(Command(resume={"approve": 2}), THREAD))["proposals"][0]
    assert app.invoke(Command(resume={"approve": 1}), THREAD)["answer"] == "zc"


def test_parallel_tasks_of_one_node_are_reviewed_apart(arb):
    models = {"first": Model(*"abc"), "second": Model(*"xyz")}
    graph = StateGraph(MessagesState)
    graph.add_node("node", arb.voted(lambda name: {"messages": [models[name].invoke("q")]}, max_calls=3))
    graph.add_conditional_edges(START, lambda _: [Send("node", name) for name in models])
    app = graph.compile(checkpointer=InMemorySaver())
    answers = {each.id: {"approve": 0} for each in app.invoke({"messages": []}, THREAD)["__interrupt__"]}
    assert [each.text for each in app.invoke(Command(resume=answers), THREAD)["messages"]] == ["a", "x"]
