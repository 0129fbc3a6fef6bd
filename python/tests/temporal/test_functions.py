"""Functions arrive as the same functions, or not at all."""

import functools
import importlib
import operator
import sys
from decimal import Decimal

import pytest

from arbiterd import UsageError
from arbiterd.temporal._functions import Functions, write_function
from arbiterd.temporal._messages import pack, unpack


def scale(amount, factor=2):
    return amount * factor


def doubled(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return 2 * function(*arguments)

    return wrapper


@doubled
def decorated(amount):
    return amount


def adding(extra):
    return lambda amount: amount + extra


def travelled(function, *registered):
    return Functions(registered).read(unpack(pack(write_function(function), "a function")))


@pytest.mark.parametrize(
    ("function", "result"),
    [
        (scale, 20),
        (decorated, 20),
        (doubled(scale), 40),
        *zip([lambda amount: amount + 1, lambda amount: amount + 2], [11, 12], strict=True),
        (lambda amount, by=3, *, plus=4: scale(amount, by) + plus, 34),
        (lambda amount: [each for each in range(amount) if each in {1, 2, "a", "b"}], [1, 2]),
        (adding(Decimal("0.5")), Decimal("10.5")),
        (functools.partial(scale, factor=5), 50),
        (functools.partial(adding(1)), 11),
        (operator.attrgetter("real", "imag"), (10, 0)),
        (abs, 10),
    ],
)
def test_a_function_does_the_same_on_a_worker(function, result):
    assert travelled(function, scale, decorated, abs)(10) == result


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def load(source):
        (tmp_path / "deployed.py").write_text(source)
        sys.modules.pop("deployed", None)
        importlib.invalidate_caches()
        return importlib.import_module("deployed")

    yield load
    del sys.modules["deployed"]


def test_a_lambda_is_found_after_it_has_moved_but_not_after_it_has_changed(load):
    written = write_function(load("key = lambda value: value[0]\n").key)
    moved = load("other = lambda value: value[1]\nkey = lambda value: value[0]\n")
    assert Functions([moved.other, moved.key]).read(written)("ab") == "a"
    with pytest.raises(LookupError, match="another version of deployed:<lambda>"):
        Functions([load("key = lambda value: value[-1]\n").key]).read(written)


def test_a_worker_runs_nothing_of_a_module_that_it_was_not_given(load):
    other = load("def scale(amount): return 0\nkey = lambda value: 0\n")
    with pytest.raises(UsageError, match="has not registered deployed:scale"):
        travelled(other.scale, scale)
    with pytest.raises(UsageError, match="register a workflow or a function of that module"):
        travelled(other.key, scale)
    assert travelled(other.scale, scale, other.scale) is other.scale
