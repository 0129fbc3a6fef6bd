import asyncio
import inspect
import itertools
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store, get_stream_writer
from langgraph.func import task
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Send, interrupt
from models import Model, State, asking, graph_of
from pydantic import BaseModel

from arbiterd import Arbiter, BudgetExhausted, NotCommitted, UsageError
from arbiterd.langgraph import sample
from support import codes, reply

THREAD = {"configurable": {"thread_id": "1"}}


def test_an_async_node(arb):
    model = Model("lie", "truth")

    async def node(state):
        return {"answer": (await model.ainvoke("question")).content}

    assert asyncio.run(graph_of(arb.voted(node)).ainvoke({}))["answer"] == "truth"


def test_a_gateways_replay_is_caught(arb):
    model = Model(lambda _: AIMessage("42", response_metadata={"id": "replayed"}))
    state = graph_of(arb.voted(asking(model))).invoke({})
    assert "answer" not in state
    assert "CORRELATED_VOTES" in state["__interrupt__"][0].value["message"]


def test_fenced_json_and_message_ids_do_not_split_the_vote(arb, decisions):
    model = Model('```json\n{"a": 1, "b": 2}\n```', '{"b": 2, "a": 1}', '{"a": 1.0, "b": 2}')
    graph_of(arb.voted(lambda _: {"messages": [model.invoke("q")]})).invoke({})
    assert (decisions[0].count.replicas, len(decisions[0].count.tally)) == (3, 1)


@pytest.mark.parametrize("options", [{"key": lambda update: update["answer"]["pay"]}, {"unvoted": ["why"]}])
def test_prose_can_be_left_out_of_the_vote(arb, options):
    model = Model(lambda _: str(uuid.uuid4()))
    node = arb.voted(lambda _: {"answer": {"pay": 5, "why": model.invoke("q").content}}, **options)
    assert graph_of(node).invoke({})["answer"]["pay"] == 5


def test_models_outside_langchain_bring_their_ids(arb):
    def through_sample(_):
        return {"answer": sample(reply("42"))["choices"][0]["message"]["content"]}

    def through_message(_):
        return {"messages": [AIMessage("42", id=f"msg_{uuid.uuid4()}")]}

    assert graph_of(arb.voted(through_sample)).invoke({})["answer"] == "42"
    assert graph_of(arb.voted(through_message)).invoke({})["messages"][0].content == "42"


def test_a_node_that_calls_no_model_is_held_unless_cross_checked(arb):
    with pytest.raises(NotCommitted, match="given step"):
        graph_of(arb.voted(lambda _: {"answer": "42"})).invoke({})
    checked = arb.voted(lambda _: {"answer": "42"}, cross_check=asking(Model("42")))
    assert graph_of(checked).invoke({})["answer"] == "42"


def test_a_bug_in_the_node_is_raised_and_not_reviewed(arb):
    with pytest.raises(BudgetExhausted) as refusal:
        graph_of(arb.voted(lambda _: 1 / 0)).invoke({})
    assert isinstance(refusal.value.__cause__, ZeroDivisionError)


def test_escalate_interrupts_and_the_answer_comes_before_any_new_vote(arb):
    model = Model("a", "b", "c", "agreed")
    app = graph_of(arb.voted(asking(model), max_calls=3), checkpointer=InMemorySaver())
    review = app.invoke({}, THREAD)["__interrupt__"][0].value
    assert (review["node"], review["decision"]["node_id"]) == ("node", "node")
    assert '{"update":{"answer":"a"},"effects":[]}' in review["proposals"]

    assert "not an answer" in app.invoke(Command(resume="no"), THREAD)["__interrupt__"][0].value["message"]
    assert app.invoke(Command(resume={"update": {"answer": "mine"}}), THREAD)["answer"] == "mine"
    assert next(model.turns) == 3


def test_a_retry_votes_again_and_may_escalate_again(arb):
    app = graph_of(arb.voted(asking(Model(*"abcdef", "agreed")), max_calls=3), checkpointer=InMemorySaver())
    assert "__interrupt__" in app.invoke({}, THREAD)
    assert "__interrupt__" in app.invoke(Command(resume="retry"), THREAD)
    assert app.invoke(Command(resume="Retry"), THREAD)["answer"] == "agreed"


def test_the_path_is_this_invocations_own(daemon, decisions):
    arb = Arbiter(daemon.address, enforce=["THIN_ANCESTOR"], on_decision=decisions.append)
    graph = StateGraph(State)
    graph.add_node("thin", arb.voted(asking(Model("x")), replicas=3))
    graph.add_node("wide", arb.voted(asking(Model("y")), replicas=5))
    graph.add_conditional_edges(START, lambda state: state["answer"]).add_edge("thin", "wide")
    app = graph.compile()
    with pytest.raises(NotCommitted) as refusal:
        app.invoke({"answer": "thin"})
    assert (codes(refusal.value.decision), decisions[-1].path.weakest_node) == ({"THIN_ANCESTOR"}, "thin")
    assert app.invoke({"answer": "wide"})["answer"] == "y"


def test_concurrent_invocations_and_sends_stay_apart(arb):
    echo = Model(lambda messages: messages[0].content)
    graph = StateGraph(State)
    graph.add_node("echo", arb.voted(lambda text: {"messages": [echo.invoke(text)]}))
    graph.add_conditional_edges(START, lambda state: [Send("echo", state["answer"] + n) for n in "12"])
    app = graph.compile()
    with ThreadPoolExecutor(4) as pool:
        states = list(pool.map(lambda name: app.invoke({"answer": name}), "abcd"))
    assert [[m.content for m in state["messages"]] for state in states] == [
        [n + "1", n + "2"] for n in "abcd"
    ]


def test_pydantic_state_is_copied_for_each_branch(arb):
    class Basket(BaseModel):
        items: list[str]

    model = Model("tea")

    def add(state: Basket) -> Basket:
        state.items.append(model.invoke("q").content)
        return state

    app = StateGraph(Basket).add_node(arb.voted(add)).add_edge(START, "add").compile()
    assert app.invoke({"items": ["milk"]}) == {"items": ["milk", "tea"]}


def test_state_may_have_cycles(arb):
    tree = {"children": []}
    tree["children"].append({"parent": tree})
    assert graph_of(arb.voted(asking(Model("42")))).invoke({"answer": tree})["answer"] == "42"


def test_the_store_shows_a_branch_only_its_own_writes(arb):
    store, model = InMemoryStore(), Model("lie", "truth")
    for key in ("kept", "gone"):
        store.put(("notes",), key, {"v": key})

    def node(_):
        said = model.invoke("q").content
        get_store().put(("notes", "new"), said, {"v": said})
        get_store().delete(("notes",), "gone")
        found = [item.key for item in get_store().search(("notes",))]
        return {"answer": [found, get_store().get(("notes",), "gone"), get_store().list_namespaces()]}

    answer = graph_of(arb.voted(node), store=store).invoke({})["answer"]
    assert answer == [["kept", "truth"], None, [("notes",), ("notes", "new")]]
    assert {item.key for item in store.search(("notes",))} == {"kept", "truth"}


def test_only_the_winner_reaches_the_stream(arb):
    model = Model("lie", "truth")

    def node(_):
        message = model.invoke("q")
        get_stream_writer()(message.content)
        return {"messages": [message]}

    events = list(graph_of(arb.voted(node)).stream({}, stream_mode=["messages", "custom"]))
    assert [(mode, part if mode == "custom" else part[0].content) for mode, part in events] == [
        ("custom", "truth"),
        ("messages", "truth"),
    ]


def test_a_subgraph_leaves_no_checkpoints_of_its_branches(arb):
    saver = InMemorySaver()
    app = graph_of(arb.voted(graph_of(asking(Model("lie", "truth")))), checkpointer=saver)
    assert app.invoke({}, THREAD, durability="sync")["answer"] == "truth"
    assert {each.config["configurable"]["checkpoint_ns"] for each in saver.list(None)} == {""}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda _: lambda _: interrupt("ok?"), "cannot interrupt"),
        (lambda _: graph_of(lambda _: interrupt("ok?")), "cannot interrupt"),
        (lambda _: lambda _: task(itertools.count)().result(), "@task"),
        (lambda arb: graph_of(arb.voted(asking(Model("x")))), "inside another"),
    ],
)
def test_what_cannot_be_done_in_a_branch_is_named(arb, make, message):
    with pytest.raises(UsageError, match=message):
        graph_of(arb.voted(make(arb)), checkpointer=InMemorySaver()).invoke({}, THREAD)


@pytest.mark.skipif("timeout" not in inspect.signature(StateGraph.add_node).parameters, reason="new in 1.2")
def test_a_node_with_a_timeout_keeps_its_path(daemon):
    async def node(_):
        return {"answer": (await Model("42").ainvoke("q")).text}

    with Arbiter(daemon.address, enforce=["THIN_ANCESTOR"]) as arb:
        graph = StateGraph(State).add_node("thin", arb.voted(node), timeout=60)
        graph.add_node("wide", arb.voted(node, replicas=5), timeout=60)
        with pytest.raises(NotCommitted) as refusal:
            asyncio.run(graph.add_edge(START, "thin").add_edge("thin", "wide").compile().ainvoke({}))
    assert codes(refusal.value.decision) == {"THIN_ANCESTOR"}


def test_the_daemon_is_told_the_id_of_the_invocation(start, tmp_path):
    daemon, run_id = start("--decision-log", tmp_path / "log"), uuid.uuid4()
    with Arbiter(daemon.address) as arb:
        graph_of(arb.voted(asking(Model(*"abc")), max_calls=3)).invoke({}, {"run_id": run_id})
    daemon.process.terminate()
    daemon.process.wait()
    assert str(run_id) in (tmp_path / "log").read_text()


def test_a_turn_starts_with_the_seats_that_the_daemon_needs_and_is_one_step(start):
    daemon, costs = start("--max-faults=3"), []
    model = Model(*"abcdefg", "42")
    with Arbiter(daemon.address) as arb:
        node = arb.voted(asking(model), on_cost=costs.append, max_calls=21, lead=4)
        assert graph_of(node).invoke({})["answer"] == "42"
        graph_of(node).invoke({})
    assert (costs[0].branches > 7, costs[1].branches, daemon.metric("arbiter_steps_total")) == (True, 7, 2)
