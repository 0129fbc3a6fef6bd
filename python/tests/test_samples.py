"""Which replies are one sample."""

import json

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.messages import AIMessage, HumanMessage
from providers import chat, claude, fresh, langchain_openai

from arbiterd import Verdict
from support import codes, reply

WORKING = "Each shelf takes fourteen jars, and the cellar has six shelves along its north wall. " * 3
NO_USAGE = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}


def seats(vote):
    return vote.decision.count.support


@pytest.mark.parametrize(
    "hit", [lambda: {"usage": NO_USAGE}, lambda: {"id": fresh("chatcmpl-cache-")}], ids=["usage", "id"]
)
def test_marked_hits_are_one_sample(arb, hit):
    def serve():
        return chat({"content": "42"}, **hit())

    assert seats(arb.vote([serve() for _ in range(3)])) == 1
    assert seats(arb.vote(langchain_openai(serve).batch(["q"] * 3))) == 1


@pytest.mark.parametrize(("status", "expected"), [("HIT", 1), ("MISS", 3)])
def test_a_header_can_mark_a_hit(arb, status, expected):
    metadata = {"headers": {"cf-aig-cache-status": status}}
    assert (
        seats(arb.vote([AIMessage("42", id=fresh(""), response_metadata=metadata) for _ in range(3)]))
        == expected
    )


def test_short_ids_do_not_refuse_a_healthy_vote_or_hide_a_cache(arb):
    def serve():
        return chat({"content": "42"}, id="chatcmpl-7")

    cached = langchain_openai(serve, cache=InMemoryCache())
    assert seats(arb.vote(langchain_openai(serve).batch(["q"] * 3))) == 3
    assert seats(arb.vote([cached.invoke("q") for _ in range(3)])) == 1
    assert seats(arb.vote([serve()] * 3)) == 1


@pytest.mark.parametrize(
    ("make", "extract"),
    [
        (
            lambda working: reply(f"{working}So 1,081."),
            lambda text: int(text.split()[-1][:-1].replace(",", "")),
        ),
        (lambda working: reply(json.dumps({"why": working, "n": 81})), lambda text: json.loads(text)["n"]),
        (lambda working: chat({"content": "81", "reasoning_content": working}), None),
        (
            lambda working: claude(
                {"type": "thinking", "thinking": working, "signature": fresh("")},
                {"type": "text", "text": "81"},
            ),
            None,
        ),
        (
            lambda working: claude(
                {"type": "text", "text": working},
                {"type": "tool_use", "id": fresh(""), "name": "pay", "input": {}},
            ),
            None,
        ),
    ],
    ids=["text", "json", "reasoning", "thinking", "beside a call"],
)
def test_equal_long_text_that_is_not_voted_on_is_one_sample(arb, make, extract):
    assert seats(arb.vote([make(WORKING) for _ in range(3)], extract=extract)) == 1
    assert seats(arb.vote([make(f"{WORKING}Try {n}. ") for n in "abc"], extract=extract)) == 3


@pytest.mark.parametrize(("length", "expected"), [(199, 3), (200, 1)])
def test_long_is_200_characters(arb, length, expected):
    answers = [reply("x" * length + "\n81") for _ in range(3)]
    assert seats(arb.vote(answers, extract=lambda text: text[-2:])) == expected


@pytest.mark.parametrize(
    ("text", "extract"),
    [
        (WORKING * 9, None),
        (WORKING * 9, str.upper),
        (WORKING * 9, str.split),
        (json.dumps({"rows": [{"n": n, "name": "Zoë"} for n in range(99)]}, indent=2), json.loads),
        (json.dumps({"code": "if a:\n\tb()\n" * 99, "ok": True}), lambda text: json.loads(text)["code"]),
        ("Here it is:\n```sql\n" + "SELECT 1;\n" * 99 + "```", lambda text: text.split("```")[1][3:]),
    ],
    ids=["whole", "upper", "words", "json", "field", "fence"],
)
def test_equal_voted_data_commits_however_long(arb, text, extract):
    assert arb.vote([reply(text) for _ in range(3)], extract=extract).verdict is Verdict.COMMIT


def test_a_replay_does_not_hide_behind_several_choices(arb):
    replayed = chat({"content": "42"}, {"content": "42"})
    vote = arb.vote([replayed] * 3)
    assert (seats(vote), "CORRELATED_VOTES" in codes(vote.decision)) == (2, True)
    assert arb.vote(langchain_openai(lambda: replayed, n=2).batch(["q"] * 3)).verdict is not Verdict.COMMIT


@pytest.mark.parametrize(
    ("call_id", "expected"), [(fresh("call_"), 1), ("call_0", 3)], ids=["random", "counted"]
)
def test_a_replayed_stream_shows_in_the_ids_of_its_calls(arb, call_id, expected):
    call = {"index": 0, "id": call_id, "type": "function", "function": {"name": "pay", "arguments": "{}"}}
    choice = {"index": 0, "delta": {"role": "assistant", "tool_calls": [call]}, "finish_reason": "tool_calls"}
    model = langchain_openai(lambda: [{"model": "m", "choices": [choice]}], streaming=True)
    assert seats(arb.vote(model.batch(["q"] * 3))) == expected


def test_the_choices_of_one_langchain_call_are_samples(arb):
    model = langchain_openai(lambda: chat(*[{"content": "42"}] * 3), n=3)
    assert arb.vote(model.generate([[HumanMessage("q")]])).value == "42"


def test_messages_made_by_hand_are_not_samples(arb):
    assert arb.vote([AIMessage("42") for _ in range(3)]).verdict is Verdict.PROVISIONAL
