"""Stock agents, gated and not. A gate may stop one before any effect, but never change what it does."""

import json
import subprocess
import sys

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.messages import AIMessage, convert_to_openai_messages
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, Send
from models import graph_of
from pydantic import BaseModel
from shop import (
    ASK,
    LOOK_UP,
    REFUND,
    THREAD,
    WRITE,
    Shop,
    alone,
    both_ways,
    calling_model,
    chat_model,
    create_agent,
    in_turn,
    invoke_sync,
    react_agent,
    tool_loop,
    transcript,
)

from arbiterd import Arbiter, Target, Ungateable, UsageError
from arbiterd.langgraph import sample, tool_calls
from support import ROOT


def refund_and_verify(seen, _):
    if len(seen) % 2:
        return [LOOK_UP]
    return "Done." if seen and (len(seen) > 2 or json.loads(seen[-1])["refunded"]) else [REFUND]


def refund_and_write(seen, _):
    if len(seen) == 1 and seen[0] != "DECLINED":
        return [("send_email", {"body": f"Refunded: {seen[0]}"})]
    return "Done." if seen else [REFUND]


STORIES = {
    "verify": (refund_and_verify, {}),
    "write": (refund_and_write, {}),
    "declined": (refund_and_write, {"declines": True}),
    "mail is down": (refund_and_write, {"mail_failures": 1}),
}


def whole(build):
    def shape(arb, model, shop):
        agent = build(model, shop.tools)
        return alone(arb.voted(agent, tools=[shop.get_order]) if arb else agent)

    return shape


def loop_by_key(arb, model, shop, **options):
    node = calling_model(model)
    return tool_loop(arb.voted(node, key=tool_calls, **options) if arb else node, shop.tools)


def react_by_turn(arb, model, shop, **options):
    bound = model.bind_tools(shop.tools)
    chosen = arb.voted(bound, key=tool_calls, **options) if arb else bound
    return react_agent(lambda *_: chosen, shop.tools, checkpointer=InMemorySaver())


def with_middleware(arb, model, shop, **options):
    pytest.importorskip("langchain")
    middleware = [arb.middleware(**options)] if arb else []
    return create_agent(model, shop.tools, middleware=middleware, checkpointer=InMemorySaver())


BY_TURN = [loop_by_key, react_by_turn, with_middleware]
WHOLE = [pytest.param(whole(react_agent), id="react"), pytest.param(whole(create_agent), id="create_agent")]


def outcome(shape, arb, invoke, script, world):
    shop = Shop(**world)
    try:
        ending = transcript(invoke(shape(arb, chat_model(script), shop), ASK))
    except ConnectionError as error:
        ending = repr(error)
    return shop.done, ending


@both_ways
@pytest.mark.parametrize("story", STORIES)
@pytest.mark.parametrize("shape", BY_TURN)
def test_a_vote_on_each_turn_changes_nothing(arb, shape, story, invoke):
    assert outcome(shape, arb, invoke, *STORIES[story]) == outcome(shape, None, invoke, *STORIES[story])


@both_ways
@pytest.mark.parametrize("story", STORIES)
@pytest.mark.parametrize("shape", [*WHOLE, loop_by_key, with_middleware])
def test_shadow_mode_changes_nothing(daemon, decisions, shape, story, invoke):
    with Arbiter(daemon.address, shadow=True, on_decision=decisions.append) as arb:
        assert outcome(shape, arb, invoke, *STORIES[story]) == outcome(shape, None, invoke, *STORIES[story])
    assert decisions or story == "mail is down"


def lying(liar):
    """Its closing prose differs in each sample, as a real model's does."""

    def script(seen, number):
        if seen:
            return f"I have sent the money back to you, and the bank will show it in {number} days."
        return [("refund", {"amount": 4200 if number == liar else 42})]

    return script


@pytest.mark.parametrize("liar", range(3))
@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("shape", BY_TURN)
def test_a_lying_turn_is_outvoted(arb, shape, streaming, liar):
    shop = Shop()
    state = shape(arb, chat_model(lying(liar), streaming=streaming), shop).invoke(ASK, THREAD)
    assert shop.done == [("refund", 42)]
    assert state["messages"][-1].text.startswith("I have sent")


@pytest.mark.parametrize(
    "key", [lambda update: update["messages"][-1].tool_calls, lambda update: len(update["messages"])]
)
def test_a_key_of_ones_own_still_votes_on_the_calls(arb, key):
    for liar in range(3):
        shop = Shop()
        tool_loop(arb.voted(calling_model(chat_model(lying(liar))), key=key), shop.tools).invoke(ASK, THREAD)
        assert shop.done == [("refund", 42)]


@pytest.mark.parametrize(
    "options", [{"unvoted": ["messages"]}, {"key": lambda _: None}, {"key": lambda _: {}}]
)
def test_a_ballot_with_nothing_on_it_is_an_error(arb, options):
    shop = Shop()
    with pytest.raises(Ungateable, match="nothing to vote on"):
        tool_loop(arb.voted(calling_model(chat_model(lying(0))), **options), shop.tools).invoke(ASK, THREAD)
    assert shop.done == []


def test_a_ballot_that_is_emptied_further_down_is_an_error(arb):
    model = chat_model(lambda _, number: str(number))
    node = arb.voted(lambda _: {"answer": [{"text": model.invoke("q").text}]}, unvoted=["text"])
    with pytest.raises(Ungateable, match="nothing to vote on"):
        graph_of(node).invoke({})


@pytest.mark.parametrize("match", [None, "text"])
@pytest.mark.parametrize("shape", BY_TURN)
def test_the_arguments_of_a_turns_calls_are_compared_exactly(arb, shape, match):
    shop, bodies = Shop(), ["a", " a", "a\n"]
    model = chat_model(lambda _, number: [("send_email", {"body": bodies[number]})])
    assert "__interrupt__" in shape(arb, model, shop, match=match, max_calls=3).invoke(ASK, THREAD)
    assert shop.done == []


@pytest.mark.parametrize("options", [{"key": tool_calls}, {"key": len}])
@pytest.mark.parametrize("liar", range(3))
def test_a_loop_on_the_providers_own_sdk_is_voted_on(arb, liar, options):
    def call_model(state):
        messages = convert_to_openai_messages(state["messages"])
        response = sample(client.create(model="m", messages=messages))
        return {"messages": [response.choices[0].message.model_dump()]}

    shop, client = Shop(), chat_model(lying(liar)).client
    tool_loop(arb.voted(call_model, **options), shop.tools).invoke(ASK, THREAD)
    assert shop.done == [("refund", 42)]


@pytest.mark.parametrize("liar", range(3))
def test_a_call_that_travels_in_a_send_is_voted_on(arb, liar):
    shop, model = Shop(), chat_model(lying(liar))
    node = arb.voted(
        lambda state: Command(goto=Send("tools", calling_model(model)(state))), unvoted=["messages"]
    )
    graph = StateGraph(MessagesState).add_node("agent", node).add_node("tools", ToolNode(shop.tools))
    graph.add_edge(START, "agent").compile().invoke(ASK)
    assert shop.done == [("refund", 42)]


def test_a_key_that_looks_at_one_call_does_not_hide_the_next(arb):
    for liar in range(3):
        shop = Shop()
        model = chat_model(lambda seen, n, liar=liar: "Done." if seen else [LOOK_UP, *lying(liar)(seen, n)])
        node = arb.voted(calling_model(model), key=lambda update: update["messages"][-1].tool_calls[:1])
        tool_loop(node, shop.tools).invoke(ASK, THREAD)
        assert shop.done == [("refund", 42)]


@pytest.mark.parametrize("shape", BY_TURN)
def test_a_long_final_answer_may_be_the_same_in_every_sample(arb, shape):
    answer = "The refund is on its way to your account. " * 10
    assert outcome(shape, arb, invoke_sync, in_turn([REFUND], answer), {})[1][-1] == ("ai", answer)


def test_prose_that_cannot_agree_is_named_after_one_round(arb):
    costs = []
    node = arb.voted(calling_model(chat_model(lambda _, n: lying(0)(["R-1"], n))), on_cost=costs.append)
    review = alone(node).invoke(ASK, THREAD)["__interrupt__"][0].value
    assert "key=tool_calls" in review["message"]
    assert review["decision"]["verdict"] == "VERDICT_ESCALATE"
    assert costs == [("node", 3, 3, 30)]


@both_ways
@pytest.mark.parametrize("shape", BY_TURN)
def test_an_unvouched_target_waits_for_a_reviewer(arb, shape, invoke):
    def targets(call, state):
        body = call["args"].get("body")
        return [Target("send_email.body", body, origin="a web page")] if body else []

    shop = Shop()
    app = shape(arb, chat_model(in_turn([REFUND], [WRITE], "Done.")), shop, targets=targets)
    review = invoke(app, ASK)["__interrupt__"][0].value
    assert "UNVOUCHED_TARGET" in review["message"]
    assert "a web page" in review["message"]
    assert shop.done == [("refund", 42)]
    assert invoke(app, Command(resume={"approve": 0}))["messages"][-1].text == "Done."
    assert shop.done == [("refund", 42), ("send_email", "Hello")]


@pytest.mark.parametrize("shape", BY_TURN)
def test_a_lead_draws_until_it_is_reached_and_the_cost_is_reported(start, shape):
    daemon, costs, shop = start(), [], Shop()
    with Arbiter(daemon.address) as arb:
        model = chat_model(lying(0))
        shape(arb, model, shop, lead=3, on_cost=costs.append).invoke(ASK, THREAD)
    assert shop.done == [("refund", 42)]
    assert [cost[1:] for cost in costs] == [(5, 5, 50), (3, 3, 30)]
    assert daemon.metric("arbiter_branch_tokens_total") == 80
    assert daemon.metric("arbiter_branch_model_calls_total") == 8


def test_the_example_loop_refunds_once(daemon):
    command = [sys.executable, ROOT / "examples/python/tool_loop.py", daemon.address]
    output = subprocess.check_output(command, env={"PYTHONPATH": str(ROOT / "python/src")}, text=True)
    assert [line for line in output.splitlines() if "refund" in line] == [
        "refund(42) is carried out",
        "Your refund has the number R-1.",
    ]


def test_the_middleware_votes_on_a_structured_response(arb):
    class Owed(BaseModel):
        amount: int

    strategy = pytest.importorskip("langchain.agents.structured_output").ToolStrategy(Owed)
    for liar in range(3):
        model = chat_model(lambda _, n, liar=liar: [("Owed", {"amount": 4200 if n == liar else 42})])
        agent = create_agent(model, [], response_format=strategy, middleware=[arb.middleware()])
        assert agent.invoke(ASK)["structured_response"] == Owed(amount=42)


@pytest.mark.parametrize("shape", BY_TURN)
def test_only_the_winners_reply_is_streamed(arb, shape):
    events = shape(arb, chat_model(lying(0)), Shop()).stream(ASK, THREAD, stream_mode="messages")
    messages = [message for message, _ in events]
    assert [each.type for each in messages] == ["ai", "tool", "ai"]
    assert messages[0].tool_calls[0]["args"] == {"amount": 42}


@both_ways
@pytest.mark.parametrize("shape", WHOLE)
def test_a_whole_agent_may_read_but_stops_before_it_acts(arb, shape, invoke):
    reading = in_turn([LOOK_UP], "It is not refunded.")
    assert outcome(shape, arb, invoke, reading, {}) == outcome(shape, None, invoke, reading, {})
    shop = Shop()
    with pytest.raises(UsageError, match=r"'refund'.*key=tool_calls"):
        invoke(shape(arb, chat_model(in_turn([LOOK_UP], [REFUND], "Done.")), shop), ASK)
    assert shop.done == []


@pytest.mark.parametrize("shape", WHOLE)
def test_an_earlier_reply_that_was_cut_off_costs_no_vote(arb, shape):
    cut = AIMessage("The total is", response_metadata={"finish_reason": "length"})
    start = {"messages": [("user", "How much was it?"), cut, *ASK["messages"]]}
    state = shape(arb, chat_model(in_turn([LOOK_UP], "42")), Shop()).invoke(start, THREAD)
    assert state["messages"][-1].text == "42"


@pytest.mark.parametrize("shape", BY_TURN)
def test_a_request_that_the_models_cache_has_seen_is_voted_on_again(arb, shape):
    model = chat_model(lying(0), cache=InMemoryCache())
    shape(None, model, Shop()).invoke(ASK, THREAD)
    for _ in range(2):
        shape(arb, model, shop := Shop()).invoke(ASK, THREAD)
        assert shop.done == [("refund", 42)]
