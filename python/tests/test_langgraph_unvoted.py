"""No vote in a graph rests on a text that only one sample wrote."""

import dataclasses
import logging
import uuid
from typing import Any, TypedDict

import pydantic
import pytest
from langchain_core.prompts import PromptTemplate
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Send, interrupt
from models import Model
from shop import (
    ASK,
    LOOK_UP,
    REFUND,
    THREAD,
    Shop,
    both_ways,
    calling_model,
    chat_model,
    create_agent,
    tool_loop,
)

from arbiterd import Arbiter, Ungateable
from arbiterd.langgraph import sample, tool_calls
from support import codes, reply

ONE_NODE = "Write the text and decide in one voted node"


class State(TypedDict, total=False):
    kind: str
    summary: str
    prompt: str
    amount: int


def chain(*nodes, schema=State):
    graph = StateGraph(schema).add_sequence([(f"node{n}", node) for n, node in enumerate(nodes)])
    return graph.add_edge(START, "node0").compile()


def worded(amount):
    return lambda _: f"{amount} is owed, in wording {uuid.uuid4().hex}."


def summarizer(*answers):
    model = Model(*answers or (worded(4800), worded(480)))
    return lambda _: {"kind": "invoice", "summary": model.invoke("Summarize.").text}


def by_kind(update):
    return update["kind"]


def deciding(read):
    model = Model(lambda messages: messages[0].text.split()[0])
    return lambda state: {"amount": int(model.invoke(read(state)).text)}


decide = deciding(lambda state: state["summary"])


def through_an_sdk(_):
    return {"summary": sample(reply("4800 is owed"))["choices"][0]["message"]["content"]}


@both_ways
@pytest.mark.parametrize(
    "write",
    [summarizer(), through_an_sdk, lambda _: {"summary": "4800 is owed", "prompt": reply("4800 is owed")}],
    ids=["langchain", "sdk", "response"],
)
def test_a_given_node_in_which_a_model_ran_is_one_lane(arb, decisions, invoke, write):
    with pytest.raises(Ungateable, match=f"A model ran in the given node 'node0'.*{ONE_NODE}"):
        invoke(chain(arb.given(write), arb.voted(decide)), {})
    assert decisions[-1].path.weakest_node == "node0"
    assert "SHARED_DRAFT" in codes(decisions[-1])


@pytest.mark.parametrize("nest", [0, 1], ids=["writer", "reader"])
@pytest.mark.parametrize("keyed", [False, True], ids=["given", "key"])
def test_a_subgraph_does_not_hide_one_sample(arb, nest, keyed):
    nodes = [arb.voted(summarizer(), key=by_kind) if keyed else arb.given(summarizer()), arb.voted(decide)]
    nodes[nest] = chain(nodes[nest])
    with pytest.raises(Ungateable, match=ONE_NODE):
        chain(*nodes).invoke({})


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("keyed", [False, True], ids=["given", "key"])
def test_nor_does_a_pause(arb, keyed, nested):
    def ask(_):
        interrupt("Go on?")

    nodes = arb.voted(summarizer(), key=by_kind) if keyed else arb.given(summarizer()), ask, arb.voted(decide)
    app = (chain(chain(*nodes)) if nested else chain(*nodes)).builder.compile(checkpointer=InMemorySaver())
    app.invoke({}, THREAD)
    with pytest.raises(Ungateable, match=ONE_NODE):
        app.invoke(Command(resume=True), THREAD)


def test_a_new_request_on_a_thread_begins_a_new_path(arb):
    app = chain(arb.voted(deciding(lambda _: "7")), arb.given(summarizer()))
    app = app.builder.compile(checkpointer=InMemorySaver())
    assert [app.invoke({}, THREAD)["amount"] for _ in range(2)] == [7, 7]


def test_a_given_node_may_hold_voted_ones_and_may_come_last(arb):
    inner = chain(arb.voted(lambda _: {"summary": Model("480 is owed").invoke("q").text}))
    assert chain(arb.given(inner), arb.voted(decide), arb.given(summarizer())).invoke({})["amount"] == 480


def test_one_node_that_writes_and_decides_outvotes_a_faulty_summary(arb):
    write = summarizer()
    assert chain(arb.voted(lambda state: decide(write(state)))).invoke({}) == {"amount": 480}


@pytest.mark.parametrize("options", [{}, {"key": by_kind}])
def test_one_sample_can_be_taken_on_trust(arb, options):
    trusted = arb.voted(summarizer(), max_faults=0, replicas=1, **options)
    assert chain(trusted, arb.voted(decide)).invoke({})["amount"] == 4800


def swallowing(state):
    try:
        return state["summary"].upper()
    except Exception:
        return "0"


@both_ways
@pytest.mark.parametrize("options", [{"key": by_kind}, {"unvoted": ["summary"]}])
@pytest.mark.parametrize(
    "read",
    [
        lambda state: state["summary"],
        lambda state: f"1 {state}",
        lambda state: "1 " + state.get("summary", ""),
        lambda state: PromptTemplate.from_template("{summary}").invoke(state).text,
        lambda state: "1" if isinstance(state["summary"], str) else "0",
        swallowing,
    ],
)
def test_what_a_vote_left_out_stops_a_later_vote_that_uses_it(arb, invoke, options, read):
    with pytest.raises(Ungateable, match=rf"state\['summary'\].*'node0' left out.*{ONE_NODE}"):
        invoke(chain(arb.voted(summarizer(), **options), arb.voted(deciding(read))), {})


@dataclasses.dataclass
class Record:
    kind: str = ""
    summary: str = ""
    amount: int = 0


class Schema(pydantic.BaseModel):
    kind: str = ""
    summary: str = ""
    amount: int = 0


@pytest.mark.parametrize("schema", [Record, Schema])
def test_so_it_does_in_a_state_with_attributes(arb, schema):
    def run(read):
        nodes = arb.voted(summarizer(), key=by_kind), arb.voted(deciding(read))
        return chain(*nodes, schema=schema).invoke({"kind": ""})

    assert run(lambda state: str(len(state.kind)))["amount"] == 7
    with pytest.raises(Ungateable, match=ONE_NODE):
        run(lambda state: state.summary)


@both_ways
@pytest.mark.parametrize("nested", [False, True])
def test_a_later_vote_that_does_not_use_it_commits(arb, invoke, nested):
    count = deciding(lambda state: str(len(state["kind"])))
    nodes = arb.voted(summarizer(), key=by_kind), arb.voted(lambda s: {**s, **count(s)}), arb.voted(count)
    state = invoke(chain(chain(*nodes)) if nested else chain(*nodes), {})
    assert (state["amount"], "is owed" in state["summary"]) == (7, True)


def test_the_voted_part_may_be_spelled_in_several_ways(arb):
    write = arb.voted(summarizer("480", "0480", "480.0"), key=lambda u: u["summary"], match="answer", lead=3)
    read = arb.voted(deciding(lambda state: str(int(float(state["summary"])))))
    assert chain(write, read).invoke({})["amount"] == 480


def test_a_text_that_all_the_winners_wrote_is_voted_on(arb):
    nodes = arb.voted(summarizer("480 is owed"), key=by_kind), arb.voted(decide)
    assert chain(*nodes).invoke({})["amount"] == 480


@pytest.mark.parametrize("wrap", [lambda _, node: node, Arbiter.given], ids=["plain", "given"])
def test_code_in_between_does_not_make_it_safe(arb, wrap):
    between = wrap(arb, lambda state: {"prompt": state["summary"].upper()})
    last = arb.voted(deciding(lambda state: state["prompt"]))
    with pytest.raises(Ungateable, match=rf"state\['prompt'\].*{ONE_NODE}"):
        chain(arb.voted(summarizer(), key=by_kind), between, last).invoke({})


def test_code_that_is_not_given_it_stays_safe(arb):
    class Kind(TypedDict):
        kind: str

    def between(state: Kind):
        return {"prompt": str(len(state["kind"]))}

    last = arb.voted(deciding(lambda state: state["prompt"]))
    assert chain(arb.voted(summarizer(), key=by_kind), between, last).invoke({})["amount"] == 7


@pytest.mark.parametrize("by_command", [False, True])
def test_nor_does_a_send(arb, by_command):
    write = summarizer()

    def send(state: dict[str, Any]):
        return [Send("decide", {"text": state["summary"]})]

    graph = StateGraph(State).add_edge(START, "write")
    graph.add_node("decide", arb.voted(deciding(lambda state: state["text"])))
    if by_command:
        graph.add_node("write", arb.voted(lambda s: Command(goto=send(write(s))), key=lambda _: "sent"))
    else:
        graph.add_node("write", arb.voted(write, key=by_kind)).add_conditional_edges("write", send)
    with pytest.raises(Ungateable, match=ONE_NODE):
        graph.compile().invoke({})


@pytest.mark.parametrize("keyed", [False, True], ids=["given", "key"])
def test_nor_does_one_node_that_calls_both(arb, keyed):
    write, read = (
        arb.voted(summarizer(), key=by_kind) if keyed else arb.given(summarizer()),
        arb.voted(decide),
    )
    with pytest.raises(Ungateable, match=ONE_NODE):
        chain(lambda state: read(write(state))).invoke({})


def talkative():
    moves = [[LOOK_UP], [REFUND]]
    return chat_model(lambda seen, n: moves[len(seen)] if len(seen) < 2 else f"42 is paid, in wording {n}.")


def test_an_agent_goes_on_from_its_own_words(arb):
    class Costed(MessagesState):
        note: str

    shop, call = Shop(), calling_model(talkative())

    def call_model(state: Costed):
        return call(state) | {"note": state.get("note", "") + uuid.uuid4().hex}

    tool_loop(arb.voted(call_model, key=tool_calls), shop.tools).invoke(ASK, THREAD)
    assert shop.done == [("refund", 42)]


def test_another_node_cannot_vote_on_an_agents_answer(arb):
    answer = arb.voted(calling_model(Model(worded(480))), key=tool_calls)
    with pytest.raises(Ungateable, match=ONE_NODE):
        chain(answer, arb.voted(calling_model(Model("480"))), schema=MessagesState).invoke(ASK)


def test_the_answer_of_a_whole_agent_is_taken_like_a_tools_result(arb):
    pytest.importorskip("langchain.agents")
    shop = Shop()
    first = create_agent(chat_model(lambda _, n: f"Wording {n}."), [], middleware=[arb.middleware()])
    second = create_agent(talkative(), shop.tools, middleware=[arb.middleware()])
    chain(first, second, schema=MessagesState).invoke(ASK)
    assert shop.done == [("refund", 42)]


@pytest.mark.parametrize("keyed", [False, True], ids=["given", "key"])
def test_shadow_mode_goes_on_and_tells(daemon, decisions, caplog, keyed):
    with Arbiter(daemon.address, shadow=True, on_decision=decisions.append) as arb:
        first = arb.voted(summarizer(), key=by_kind) if keyed else arb.given(summarizer())
        with caplog.at_level(logging.WARNING, "arbiterd"):
            assert chain(first, arb.voted(decide)).invoke({})["amount"] == 4800
    assert ONE_NODE in caplog.text if keyed else "SHARED_DRAFT" in codes(decisions[-1])
