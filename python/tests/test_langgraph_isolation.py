"""What a branch must not learn: another branch's changes, or a reply that a cache has kept."""

import asyncio
import dataclasses
import threading
import uuid

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.globals import get_llm_cache, set_llm_cache
from langchain_core.language_models import FakeListLLM
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.outputs import Generation, LLMResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config
from langgraph.runtime import get_runtime
from models import Model, asking, calling, graph_of
from pydantic import BaseModel
from shop import ASK, THREAD, chat_model

from arbiterd import Target, Ungateable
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


@pytest.fixture(params=["global", "own"])
def caching(request):
    """The options of a model whose replies are cached."""
    cache = InMemoryCache()
    set_llm_cache(cache if request.param == "global" else None)
    yield {"cache": cache} if request.param == "own" else {}
    set_llm_cache(None)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_cache_neither_wins_a_vote_nor_stops_one(arb, caching, asynchronous):
    question = HumanMessage("question")
    writer, decider = Model("4800", "480", **caching), Model(lambda prompt: prompt[0].text, cache=False)
    writer.invoke([question])

    def node(_):
        return {"answer": decider.invoke(writer.invoke([question]).text).text}

    async def coroutine(_):
        return {"answer": (await decider.ainvoke((await writer.ainvoke([question])).text)).text}

    app = graph_of(arb.voted(coroutine if asynchronous else node))
    for _ in range(3):
        assert (asyncio.run(app.ainvoke({})) if asynchronous else app.invoke({}))["answer"] == "480"
    assert writer.invoke("question").text == "4800", "outside a branch the cache serves as before"


def test_a_text_model_is_not_answered_from_the_global_cache(arb):
    class Writer(FakeListLLM):
        def _generate(self, prompts, *_, **__):
            said = Generation(text=self._call(""), generation_info={"id": uuid.uuid4().hex})
            return LLMResult(generations=[[said]])

    set_llm_cache(cache := InMemoryCache())
    try:
        writer, decider = Writer(responses=["4800", *["480"] * 20]), Model(lambda prompt: prompt[0].text)
        writer.invoke("q")
        node = arb.voted(lambda _: {"answer": decider.invoke(writer.invoke("q")).text}, lead=3)
        assert graph_of(node).invoke({})["answer"] == "480"
        assert get_llm_cache() is cache
    finally:
        set_llm_cache(None)


def test_getting_past_a_cache_changes_neither_the_request_nor_the_state(arb):
    sent = []
    model = chat_model(lambda *_: "42", cache=InMemoryCache())
    model.http_client.event_hooks["request"].append(lambda request: sent.append(request.content))
    model.invoke(ASK["messages"])
    node = arb.voted(
        lambda state: {"messages": [*state["messages"], model.invoke(state["messages"])]}, lead=3
    )
    assert graph_of(node).invoke(ASK)["messages"][0].response_metadata == {}
    assert len(sent) >= 3
    assert len(set(sent)) == 1


def test_a_subgraph_that_remembers_is_not_made_to_forget(arb):
    model = Model("42")
    inner = graph_of(asking(model), checkpointer=True)
    for node in (inner, lambda state: inner.invoke(state)):
        for nest in (lambda node: node, graph_of, lambda node: graph_of(node, checkpointer=True)):
            with pytest.raises(Ungateable, match="checkpointer=True"):
                graph_of(nest(arb.voted(node)), checkpointer=InMemorySaver()).invoke({}, THREAD)
    assert next(model.turns) == 0
