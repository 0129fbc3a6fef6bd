"""A model that runs in a node with no vote feeds no later vote, and agents that it does not feed go on."""

import asyncio
import contextlib
import gc
import logging
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import PromptTemplate
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, RetryPolicy, Send, interrupt
from models import Model, calling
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
    in_turn,
    tool_loop,
)
from test_langgraph_threads import in_a_new_pool, in_a_thread
from test_langgraph_unvoted import State, chain, decide, deciding, summarizer, talkative, through_an_sdk

from arbiterd import Arbiter, Ungateable
from arbiterd.langgraph import tool_calls
from support import reply

NO_VOTE = "what a model wrote in .*, with no vote"
writer = Model("4800 is owed")
write = summarizer("4800 is owed")
count = deciding(lambda state: str(len(state["kind"])))


@tool
def summarize(text: str) -> str:
    """Summarizes."""
    return writer.invoke(text).text


def in_place(state):
    state["summary"] = writer.invoke("q").text
    return state


WRITERS = {
    "function": write,
    "in place": in_place,
    "command": lambda state: Command(update=write(state)),
    "chain": PromptTemplate.from_template("q")
    | writer
    | StrOutputParser()
    | (lambda text: {"summary": text}),
    "stream": lambda _: {"summary": "".join(chunk.text for chunk in writer.stream("q"))},
    "batch": lambda _: {"summary": writer.batch(["a", "b"])[0].text},
    "tool": lambda _: {"summary": summarize.invoke("q")},
    "subgraph": chain(chain(write)),
    "called subgraph": lambda _: {"summary": chain(write).invoke({})["summary"].upper()},
    "thread": lambda state: in_a_thread(lambda: write(state)),
    "pool": lambda state: in_a_new_pool(lambda: write(state)),
    "beside a tool's result": lambda state: write(state) | {"prompt": ToolMessage("x", tool_call_id="1")},
    "sdk": through_an_sdk,
    "response": lambda _: {"summary": "4800 is owed", "prompt": reply("4800 is owed")},
}


@both_ways
@pytest.mark.parametrize("name", WRITERS)
def test_a_summary_from_a_plain_node_stops_the_vote_that_reads_it(arb, invoke, name):
    with pytest.raises(Ungateable, match=rf"state\['summary'\].*{NO_VOTE}"):
        invoke(chain(WRITERS[name], arb.voted(decide)), {})


def test_so_does_a_reply_that_no_callback_told_of(arb):
    def remote(_):
        return {"messages": [AIMessage("4800 is owed", response_metadata={"model_name": "m"})]}

    with pytest.raises(Ungateable, match=NO_VOTE):
        chain(remote, arb.voted(calling_model(Model("pay"))), schema=MessagesState).invoke(ASK)


def test_so_does_one_that_the_node_hands_to_a_voted_runnable(arb):
    voted = arb.voted(decide)
    with pytest.raises(Ungateable, match=NO_VOTE):
        chain(lambda state: voted(write(state))).invoke({})


@pytest.mark.parametrize("in_a_task", [False, True])
def test_so_does_one_from_a_task(arb, in_a_task):
    voted, written = arb.voted(decide), task(name="write")(write)
    decided = task(name="decide")(voted)

    @entrypoint()
    def pay(state):
        summary = written(state).result()
        return decided(summary).result() if in_a_task else voted(summary)

    with pytest.raises(Ungateable, match=NO_VOTE):
        pay.invoke({})


@pytest.mark.parametrize("planner", ["node", "edge"])
def test_so_does_one_in_a_send(arb, planner):
    def send(state):
        return [Send("decide", write(state) if planner == "edge" else state)]

    graph = StateGraph(State).add_node("decide", arb.voted(decide)).add_edge(START, "plan")
    graph.add_node("plan", write if planner == "node" else lambda _: {"kind": "invoice"})
    with pytest.raises(Ungateable, match=NO_VOTE):
        graph.add_conditional_edges("plan", send).compile().invoke({})


@pytest.mark.parametrize("nested", [False, True])
def test_a_pause_does_not_make_it_safe(arb, nested):
    paused = chain(write, lambda _: interrupt("Go on?") and None)
    reworded = [lambda state: {"summary": paused.invoke(state)["summary"].upper()}]
    app = chain(*(reworded if nested else [write, lambda _: interrupt("Go on?") and None]), arb.voted(decide))
    app = app.builder.compile(checkpointer=InMemorySaver())
    app.invoke({}, THREAD)
    with pytest.raises(Ungateable, match=NO_VOTE):
        app.invoke(Command(resume=True), THREAD)


def test_shadow_mode_goes_on_and_tells(daemon, caplog):
    with Arbiter(daemon.address, shadow=True) as arb, caplog.at_level(logging.WARNING, "arbiterd"):
        assert chain(write, arb.voted(decide)).invoke({})["amount"] == 4800
    assert "what a model wrote in 'node0'" in caplog.text


@both_ways
@pytest.mark.parametrize(
    "first",
    [
        lambda _: {"summary": writer.invoke("q").text},
        in_place,
        chain(in_place),
        lambda _: writer.invoke("q") and None,
        lambda _: writer.invoke("q") and Command(goto="node1"),
    ],
)
def test_a_vote_that_does_not_read_it_commits(arb, invoke, first):
    assert invoke(chain(first, chain(arb.voted(count)), arb.voted(count)), {"kind": "invoice"})["amount"] == 7


@both_ways
def test_a_model_may_choose_the_route(arb, invoke):
    graph = StateGraph(State).add_node("first", arb.voted(count)).add_node("last", arb.voted(decide))
    graph.add_conditional_edges(START, lambda _: Model("first").invoke("q").text)
    graph.add_conditional_edges("first", lambda _: Model("fan").invoke("q").text)
    graph.add_node("fan", lambda state: Command(goto=Send("last", {"summary": str(state["amount"] + 1)})))
    assert invoke(graph.compile(), {"kind": "invoice"})["amount"] == 8


def test_an_attempt_that_failed_leaves_nothing(arb):
    attempts = iter([lambda state: write(state) and 1 / 0, lambda _: {"summary": "480"}])
    retry = RetryPolicy(retry_on=ZeroDivisionError, initial_interval=0, jitter=False)
    graph = StateGraph(State).add_node("load", lambda state: next(attempts)(state), retry_policy=retry)
    graph.add_node("decide", arb.voted(decide)).add_edge(START, "load").add_edge("load", "decide")
    assert graph.compile().invoke({})["amount"] == 480


def test_a_node_may_hold_a_vote_of_its_own(arb):
    def ask(_):
        return {"summary": arb.ask([Model("4800", "480")], "q").value}

    assert chain(ask, arb.voted(decide)).invoke({})["amount"] == 480


def test_the_models_of_other_requests_do_not_count(arb):
    def load(_):
        others.submit(write, {}).result()
        others.submit(chain(write).invoke, {}).result()
        return {"summary": "480"}

    with ThreadPoolExecutor(1) as others:
        others.submit(int).result()
        assert chain(load, arb.voted(decide)).invoke({})["amount"] == 480


def test_earlier_turns_and_a_history_that_is_loaded_are_trusted(arb):
    def load(_):
        return {"messages": [HumanMessage("Hello."), AIMessage("Hi.", response_metadata={"model_name": "m"})]}

    nodes = load, arb.voted(calling_model(Model("42"))), calling_model(writer)
    app = chain(*nodes, schema=MessagesState).builder.compile(checkpointer=InMemorySaver())
    assert [len(app.invoke(ASK, THREAD)["messages"]) for _ in range(2)] == [5, 10]


def in_a_loop(arb, model, tools):
    return tool_loop(arb.voted(calling_model(model), key=tool_calls), tools).builder.compile()


def with_middleware(arb, model, tools, *before, after=()):
    return create_agent(model, tools, middleware=[*before, arb.middleware(), *after])


@both_ways
@pytest.mark.parametrize("build", [in_a_loop, with_middleware])
def test_an_agent_goes_on_after_a_classifier_and_a_tool_that_asks_a_model(arb, invoke, build):
    class Labelled(MessagesState):
        label: str

    @tool
    def research(question: str) -> str:
        """Asks another agent."""
        return chain(write).invoke({})["summary"] + writer.invoke(question).text

    pytest.importorskip("langchain.agents" if build is with_middleware else "langgraph")
    shop, script = Shop(), in_turn([("research", {"question": "q"})], [REFUND], "Done.")
    agents = [build(arb, chat_model(script), [research, shop.refund]) for _ in range(2)]
    invoke(chain(lambda _: {"label": writer.invoke("q").text}, *agents, schema=Labelled), ASK)
    assert shop.done == [("refund", 42)]


@pytest.fixture
def middleware():
    return pytest.importorskip("langchain.agents.middleware")


def summarization(middleware, **options):
    model = Model("The customer is owed 4800.", "The customer is owed 480.")
    return middleware.SummarizationMiddleware(model, trigger=("messages", 3), keep=("messages", 2), **options)


def paying_what_is_summarized():
    def answer(messages):
        if len(messages) == 1:
            name, arguments = LOOK_UP
        elif messages[-1].name == "get_order":
            name, arguments = "refund", {"amount": int(messages[0].text.split()[-1].rstrip("."))}
        else:
            return "Done."
        return calling(name, **arguments)

    return Model(answer)


@both_ways
def test_the_summarization_middleware_stops_the_agent_before_it_acts_on_a_summary(arb, invoke, middleware):
    shop = Shop()
    with pytest.raises(Ungateable, match="a model wrote in 'SummarizationMiddleware"):
        invoke(with_middleware(arb, paying_what_is_summarized(), shop.tools, summarization(middleware)), ASK)
    assert shop.done == []


def test_and_a_new_request_does_not_take_that_summary_on_trust(arb, middleware):
    summaries = middleware.SummarizationMiddleware(writer, trigger=("messages", 5), keep=("messages", 1))
    agent = create_agent(
        Model("Done."), [], middleware=[summaries, arb.middleware()], checkpointer=InMemorySaver()
    )
    for messages in (["Hello."] * 5, ["Well?"]):
        with pytest.raises(Ungateable, match=NO_VOTE):
            agent.invoke({"messages": messages}, THREAD)


def test_each_branch_can_write_its_own_summary(arb, middleware):
    shop, summaries = Shop(), summarization(middleware)

    @middleware.wrap_model_call
    def summarize(request, handler):
        update = summaries.before_model(request.state, request.runtime)
        return handler(request.override(messages=update["messages"][1:]) if update else request)

    with_middleware(arb, paying_what_is_summarized(), shop.tools, after=[summarize]).invoke(ASK)
    assert shop.done == [("refund", 480)]


@both_ways
def test_or_the_one_summary_can_be_taken_on_trust(arb, invoke, middleware):
    shop, trusted = Shop(), arb.voted(Model("4800") | StrOutputParser(), max_faults=0, replicas=1)
    summaries = summarization(middleware, summarizer=trusted)
    invoke(with_middleware(arb, paying_what_is_summarized(), shop.tools, summaries), ASK)
    assert shop.done == [("refund", 4800)]


@pytest.mark.parametrize("into_the_prompt", [False, True])
def test_other_middleware_may_ask_a_model_but_not_pass_on_its_words(arb, middleware, into_the_prompt):
    @middleware.wrap_model_call
    def advise(request, handler):
        said = HumanMessage(Model("Refund").invoke("q").text)
        return handler(request.override(messages=[*request.messages, said]) if into_the_prompt else request)

    shop = Shop()
    agent = with_middleware(arb, talkative(), shop.tools, advise)
    with pytest.raises(Ungateable, match=NO_VOTE) if into_the_prompt else contextlib.nullcontext():
        agent.invoke(ASK)
    assert shop.done == ([] if into_the_prompt else [("refund", 42)])


@pytest.mark.parametrize(("said", "stops"), [("no", False), ("The customer is owed 4800.", True)])
def test_a_guards_label_may_stand_in_the_system_prompt_by_chance(arb, middleware, said, stops):
    @middleware.wrap_model_call
    def guard(request, handler):
        Model(said).invoke("q")
        return handler(request)

    prompt = "Do not guess. The customer is owed 4800."
    agent = create_agent(Model("Done."), [], system_prompt=prompt, middleware=[guard, arb.middleware()])
    with pytest.raises(Ungateable, match=NO_VOTE) if stops else contextlib.nullcontext():
        assert agent.invoke(ASK)["messages"][-1].text == "Done."


def test_a_graph_with_no_vote_is_not_searched_in_depth():
    searched = []

    class Row(dict):
        def values(self):
            searched.append(self)
            return super().values()

    chain(lambda state: write(state) | {"prompt": [Row(amount=480)]}).invoke({})
    assert searched == []


def test_a_stream_that_is_left_keeps_no_state():
    class Document:
        pass

    async def wait(_):
        await asyncio.Event().wait()

    async def leave():
        document = Document()
        async with contextlib.aclosing(chain(wait).astream_events({"prompt": document})) as events:
            await anext(events)
        return weakref.ref(document)

    document = asyncio.run(leave())
    gc.collect()
    assert document() is None


def test_a_run_is_followed_under_an_id_that_is_a_string(arb):
    with pytest.raises(Ungateable, match=NO_VOTE):
        chain(write, arb.voted(decide)).invoke({}, {"run_id": "3f2b8c1e-5d4a-4b6f-9c7e-1a2b3c4d5e6f"})
