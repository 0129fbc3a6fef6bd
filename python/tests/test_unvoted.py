"""One sample must not reach every later voter through the store, a reply's words or a given value."""

import asyncio
import functools
import uuid

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from models import Model
from providers import chat, claude, fresh

from arbiterd import Arbiter, BudgetExhausted, Unprovable
from support import reply, script


def summary(recorder, faulty=0):
    recorder.sample(reply(""))
    return f"{4800 if recorder.index == faulty else 480} is owed, in wording {uuid.uuid4().hex}."


def amount_in(recorder, text):
    recorder.sample(reply(""))
    return int(text.split()[0])


def keep_summary(recorder):
    recorder.store["summary"] = summary(recorder)
    return "written"


def read_summary(recorder):
    return amount_in(recorder, recorder.store["summary"])


@pytest.mark.parametrize("shared", [(), ["summary"]])
def test_a_summary_in_the_store_stops_the_step_that_reads_it(run, paid, shared):
    run.step("summarize", keep_summary, shared=shared)
    assert run.step("other", script(lambda r: r.store.get("other", "none"))).value == "none"
    with pytest.raises(Unprovable, match=r"'summarize' wrote different values to store\['summary'\].*draft"):
        run.step("pay", lambda r: r.effect(paid.append, read_summary(r)), shared=shared)
    with pytest.raises(Unprovable):
        run.step("pay", amount_in, after=[run.draft("copy", lambda r: r.store["summary"])])
    assert paid == []


def test_a_summary_in_a_keys_name_stops_the_step_that_lists_it(run):
    run.step("summarize", lambda r: r.store.update({summary(r): True}) or "written")
    with pytest.raises(Unprovable):
        run.step("pay", lambda r: amount_in(r, min(r.store)))


def test_keys_that_all_the_winners_wrote_may_be_listed(run):
    run.step("summarize", keep_summary)
    assert run.step("list", script(lambda r: list(r.store))).value == ["summary"]


def test_a_value_that_the_winners_all_wrote_may_be_read(run):
    run.step("summarize", keep_summary)
    run.step("mend", script(lambda r: r.store.update(summary=AIMessage("480 is owed", id=fresh(""))) or True))
    assert run.step("read", lambda r: amount_in(r, r.store["summary"].text)).value == 480


def test_the_caller_may_replace_an_unvoted_value_or_take_it_on_trust(run, store):
    run.step("summarize", keep_summary)
    store["summary"] = "480 is owed, says the clerk."
    assert run.step("read", read_summary).value == 480
    run.step("summarize", keep_summary, max_faults=0, replicas=1)
    assert run.step("read", read_summary).value == 4800


def through_langchain(words):
    return AIMessage(words, id=fresh(""), tool_calls=[{"name": "look", "args": {}, "id": fresh("call_")}])


def from_anthropic(words):
    return claude(
        {"type": "text", "text": words}, {"type": "tool_use", "id": fresh(""), "name": "look", "input": {}}
    )


def from_openai(words):
    call = {"id": fresh(""), "type": "function", "function": {"name": "look", "arguments": "{}"}}
    return chat({"content": words, "tool_calls": [call]})


TURNS = {
    "langchain": (through_langchain, lambda turn: (turn.text, turn.tool_calls[0]["id"])),
    "nested": (
        lambda words: {"messages": [through_langchain(words)]},
        lambda turn: (turn["messages"][0].text, turn["messages"][0].tool_calls[0]["id"]),
    ),
    "anthropic": (from_anthropic, lambda turn: (turn.content[0].text, turn.content[1].id)),
    "openai": (from_openai, lambda t: (t.choices[0].message.content, t.choices[0].message.tool_calls[0].id)),
}


@pytest.mark.parametrize("faulty", range(3))
@pytest.mark.parametrize("kind", TURNS)
def test_the_lanes_of_a_keyed_turn_keep_the_winners_call_ids(run, kind, faulty):
    make, read = TURNS[kind]

    def next_turn(recorder, turn, answered):
        words, call_id = read(turn)
        return amount_in(recorder, words), call_id == answered

    turn = run.step("turn", lambda recorder: make(summary(recorder, faulty)), key=lambda _: "look")
    answered = run.given("tools", read(turn.value)[1])
    step = run.step("turn", next_turn, after=[turn, answered], lead=3, max_calls=20)
    assert step.value == (480, True)


def test_a_turn_with_no_key_is_never_run_again(run):
    turn = run.step("turn", lambda recorder: through_langchain(summary(recorder)))
    history = run.given("history", [HumanMessage("Pay."), turn.value])
    assert run.step("turn", script(1), after=[turn, history], replicas=5).value == 1
    assert turn.calls == 3


def keyed(run):
    return run.step(
        "s", lambda r: {"kind": "an invoice for chairs", "text": summary(r)}, key=lambda v: v["kind"]
    )


def wordy(run):
    return run.step("turn", lambda recorder: through_langchain(summary(recorder)), key=lambda _: "look")


def search(query):
    return {"query": query, "results": ["A7"]}


def stored(run, store):
    run.step("summarize", keep_summary)
    return store["summary"]


LAUNDERED = {
    "a call between the steps": lambda run, _: run.given(
        "g", Model("4800 is owed for chairs.").invoke("q").text
    ),
    "with a heading": lambda run, _: run.given(
        "g", {"note": f"Summary: {Model('4800 is owed for chairs.').invoke('q').text}"}
    ),
    "what a key left out": lambda run, _: run.given("g", keyed(run).value["text"]),
    "words beside calls": lambda run, _: run.given("g", wordy(run).value.text),
    "words passed off as the user's": lambda run, _: run.given("g", [HumanMessage(wordy(run).value.text)]),
    "a reply in a list of data": lambda run, _: run.given("g", ["A7", wordy(run).value]),
    "the store": lambda run, store: run.given("g", stored(run, store)),
    "a response among data": lambda run, _: run.given("g", {"id": 7, "notes": {"summary": reply("4800")}}),
}


@pytest.mark.parametrize("way", LAUNDERED)
def test_a_models_text_is_known_again_in_a_given_value(run, store, paid, way):
    given = LAUNDERED[way](run, store)
    with pytest.raises(Unprovable, match="A model wrote the given step 'g'"):
        run.step("pay", script(lambda r, _: r.effect(paid.append, 1)), after=[given])
    assert paid == []


def test_an_async_run_hears_a_call_between_its_steps(arb):
    async def main():
        async with arb.run() as run:
            text = (await Model("4800 is owed for chairs.").ainvoke("q")).text
            await run.astep("pay", amount_in, after=[run.given("summary", text)])

    with pytest.raises(Unprovable):
        asyncio.run(main())


def quoted(*_):
    quote = Model("The total is 480 euros.").invoke("q").text
    return f"Invoice A7, for four chairs of oak, delivered in May. {quote} Pay within 30 days."


TRUSTED = {
    "a user's message": lambda *_: HumanMessage("Pay for the four chairs."),
    "a conversation": lambda *_: [
        SystemMessage("Pay."),
        HumanMessage("Hi"),
        AIMessage("Hello"),
        HumanMessage("Go"),
    ],
    "a conversation with a keyed turn": lambda _, run: [HumanMessage("Pay."), wordy(run).value],
    "tool results": lambda *_: [ToolMessage("480", tool_call_id="c")],
    "a person whose job is assistant": lambda *_: {"name": "Ann", "role": "assistant"},
    "a document that a model quoted": quoted,
    "the part that was voted on": lambda _, run: keyed(run).value["kind"],
    "a tool's result that repeats an unvoted argument": lambda _, run: run.step(
        "s", lambda r: r.effect(search, summary(r)), unvoted=["query"]
    ).effects[0],
    "a checked text": lambda _, run: run.draft("letter", summary, check=script(True)).value,
    "the value of a vote": lambda arb, _: arb.vote(Model("Pay for the four chairs.").batch(["q"] * 3)).value,
}


@pytest.mark.parametrize("kind", TRUSTED)
def test_other_given_values_are_trusted(arb, run, kind):
    assert run.step("s", script(1), after=[run.given("g", TRUSTED[kind](arb, run))]).value == 1


@pytest.mark.parametrize("caller", range(3))
def test_a_draft_with_no_sample_beside_one_that_has_one_is_no_plain_code(run, paid, caller):
    def cached(recorder):
        return summary(recorder, caller) if recorder.index == caller else "4800 is owed."

    with pytest.raises(Unprovable, match="turn their cache off"):
        run.step(
            "pay", lambda r, text: r.effect(paid.append, amount_in(r, text)), after=[run.draft("s", cached)]
        )
    assert paid == []


def test_cached_voters_do_not_outrun_the_one_that_calls_the_model(run):
    async def decide(recorder, text):
        if recorder.index == 2:
            await asyncio.sleep(0.2)
            recorder.sample(reply(""))
        return 4800

    with pytest.raises(Unprovable):
        run.step("pay", decide, after=[run.draft("s", functools.partial(summary, faulty=None))])


def test_a_turn_that_cannot_be_run_again_says_why(run):
    asked = ["look"]

    def turn(recorder, *_):
        name = "stray" if recorder.index == 0 else asked[-1]
        return AIMessage(summary(recorder), tool_calls=[{"name": name, "args": {}, "id": fresh("")}])

    first = run.step("turn", turn, key=lambda reply: reply.tool_calls[0]["name"])
    asked.append("pay")
    with pytest.raises(BudgetExhausted, match=r"'turn' was run again.*from `after`"):
        run.step("turn", turn, after=[first])


def test_shadow_mode_hands_on_the_programs_own_reply(daemon):
    with Arbiter(daemon.address, shadow=True) as arb, arb.run() as run:
        turn = wordy(run)
        step = run.step("turn", script(lambda _, reply: [reply is turn.value, reply.text[:4]]), after=[turn])
    assert (step.value, step.decision.value) == ([True, "4800"], '[false,"480 "]')
