import dataclasses
import datetime
import enum
import math
import uuid
import zoneinfo
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import pytest
from langchain_core.messages import AIMessage
from openai.types.chat import ChatCompletion

from arbiterd import UsageError
from arbiterd.temporal._messages import pack, unpack
from arbiterd.temporal._values import decode, encode
from support import completion


class Colour(enum.StrEnum):
    RED = "red"


class Point(NamedTuple):
    x: int
    y: Decimal


@dataclasses.dataclass(frozen=True, slots=True)
class Line:
    ends: tuple[Point, Point]
    colour: Colour


def travelled(value):
    return decode(unpack(pack(encode(value), "a value")))


@pytest.mark.parametrize(
    "value",
    [
        {"z": None, "a": [True, 1, 1.0, 10**30, math.inf, "é\ud800\\ud800"]},
        {"$": "decimal", "v": "1"},
        {1: "one", (2, 3): {4}},
        (frozenset({1}), b"\xff", Decimal("480.50"), Fraction(1, 3), uuid.UUID(int=7), Path("a/b")),
        datetime.datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=zoneinfo.ZoneInfo("Europe/Berlin")),
        [
            datetime.datetime(2026, 1, 2),
            datetime.date(2026, 1, 2),
            datetime.time(3),
            datetime.timedelta(1, 2, 3),
        ],
        Line((Point(0, Decimal(1)), Point(2, Decimal(3))), Colour.RED),
        AIMessage("", tool_calls=[{"name": "pay", "args": {"amount": 480}, "id": "1"}]),
        ChatCompletion.model_construct(**completion({"text": "480", "id": "chatcmpl-a"})),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_keeps_its_types_and_its_order(value):
    assert travelled(value) == value
    assert repr(travelled(value)) == repr(value)


def test_a_model_remembers_which_fields_were_set():
    were_set = AIMessage("text", name="a").model_dump(exclude_unset=True)
    assert travelled(AIMessage("text", name="a")).model_dump(exclude_unset=True) == were_set


def test_what_cannot_travel_is_refused():
    @dataclasses.dataclass
    class Local:
        pass

    circle = []
    circle.append(circle)
    for value, cause in [([object()], "type object"), (Local(), "top level"), (circle, "holds itself")]:
        with pytest.raises(UsageError, match=cause):
            encode(value)


@pytest.mark.parametrize("name", ["builtins:print", "builtins:dict", "no_such_module:Line", "math:Line"])
def test_a_history_can_name_only_classes_of_data(name):
    with pytest.raises(UsageError, match=name):
        decode({"$": name, "v": {}})
