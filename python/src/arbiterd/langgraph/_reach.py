"""What a node's code can get hold of, as far as that shows without running it."""

import functools
import inspect
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from types import CodeType, FunctionType, MethodType
from typing import Any

from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel

from arbiterd.langgraph import _pregel

GIVEN, VOTED = "arbiterd_given", "arbiterd_voted"
"""Attributes of what `given` and `voted` return. Each holds the node that was wrapped."""

# The nearest objects come first, so these bounds cut off data and the insides of libraries.
_MOST_OBJECTS = 5000
_MOST_ITEMS = 500


def reachable(roots: Iterable[Any]) -> Iterator[Any]:
    """Follows wrappers, subgraphs, closures, and the globals and attributes that a function names.

    It does not look into tools, nor into voted nodes, which make no call that was not voted on.
    """
    queue: deque[tuple[Any, frozenset[str]]] = deque((root, frozenset()) for root in roots)
    seen: dict[tuple[int, frozenset[str]], Any] = {}
    while queue and len(seen) < _MOST_OBJECTS:
        value, names = queue.popleft()
        if isinstance(value, str | int | float | None) or (id(value), names) in seen or _static(value, VOTED):
            continue
        seen[id(value), names] = value
        yield value
        if isinstance(value, FunctionType | MethodType):
            names = frozenset(names_in(getattr(value, "__code__", None)))
        queue.extend((part, names) for part in _parts(value, names))


def names_in(code: object) -> Iterator[str]:
    """The globals, attributes and strings that compiled code mentions."""
    if isinstance(code, CodeType):
        yield from code.co_names
        for constant in code.co_consts:
            yield from names_in(constant)
    elif isinstance(code, str):
        yield code


def _parts(value: Any, names: frozenset[str]) -> Iterable[Any]:
    match value:
        case BaseTool():
            return ()
        case Pregel():
            return _pregel.bodies(value.nodes)
        case Runnable():
            return list(vars(value).values())
        case MethodType():
            return value.__func__, value.__self__
        case FunctionType():
            cells = [_content(cell) for cell in value.__closure__ or ()]
            return [*cells, *(value.__defaults__ or ()), *map(value.__globals__.get, names)]
        case functools.partial():
            return value.func, value.args, value.keywords
        case dict() | list() | tuple():
            return list(islice(value.values() if isinstance(value, dict) else value, _MOST_ITEMS))
    found = [_static(value, name) for name in (*names, "__call__")]
    is_instance = not (inspect.ismodule(value) or inspect.isclass(value))
    return [MethodType(each, value) if is_instance and inspect.isfunction(each) else each for each in found]


def _static(value: Any, name: str) -> Any:
    """An attribute, with no property or `__getattr__` run for it."""
    return inspect.getattr_static(value, name, None)


def _content(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # The variable has not been assigned.
        return None
