"""A branch's private copy of `runtime.context`, and the way back for the winner's changes."""

import copy
import inspect
import threading
from collections import deque
from typing import Any

from langchain_core.runnables import Runnable

from arbiterd._canonical import fields_of

_SCALARS = (str, bytes, int, float, complex, type(None))
_SEQUENCES = (list, deque, set)
_LOCKS = (type(threading.Lock()), type(threading.RLock()))


class Fork:
    """Data is copied. A handle, such as a model, a connection or an object that holds one, stays shared.

    `root` is the context itself, whose data is copied even if it holds handles too.
    """

    def __init__(self, original: Any, root: Any) -> None:
        self._root = root
        self._copies: dict[int, Any] = {}
        self._originals: dict[int, Any] = {}
        self._contents: dict[int, Any] = {}
        self.value = self._fork(original)

    def write_back(self) -> None:
        """Repeats the branch's changes on the original."""
        for key, before in self._contents.items():
            mine = self._copies[key]
            if not _same(before, after := _content(mine)):
                self._repeat(self._originals[id(mine)], before, after)

    def _fork(self, value: Any) -> Any:
        if id(value) in self._copies:
            return self._copies[id(value)]
        if type(value) is tuple:
            return tuple(map(self._fork, value))
        if not self._is_copied(value):
            return value
        try:
            mine = copy.copy(value)
        except TypeError:  # It has attributes, but is a handle underneath.
            return value
        if mine is value:
            return value
        self._copies[id(value)] = mine
        self._originals[id(mine)] = value
        content = _content(value)
        if isinstance(content, dict):
            for name, item in content.items():
                put(mine, name, self._fork(item))
        elif not isinstance(mine, set):
            mine.clear()
            mine.extend(map(self._fork, content))
        self._contents[id(value)] = _content(mine)
        return mine

    def _is_copied(self, value: Any) -> bool:
        if isinstance(value, (dict, *_SEQUENCES)) or _is_record(value):
            return True
        return _has_attributes(value) if value is self._root else _is_data_object(value, set())

    def _repeat(self, original: Any, before: Any, after: Any) -> None:
        def real(item: Any) -> Any:
            return self._originals.get(id(item), item)

        # Only the difference is applied, since other nodes may have changed the original meanwhile.
        if isinstance(after, dict):
            fields = original if isinstance(original, dict) else getattr(original, "__dict__", {})
            for name in before.keys() - after.keys():
                fields.pop(name, None)
            for name, item in after.items():
                if name not in before or before[name] is not item:
                    put(original, name, real(item))
        elif isinstance(original, set):
            original -= set(before) - set(after)
            original |= set(map(real, set(after) - set(before)))
        elif _same(before, after[: len(before)]):
            original.extend(map(real, after[len(before) :]))
        else:
            original.clear()
            original.extend(map(real, after))


def _is_record(value: Any) -> bool:
    return not isinstance(value, Runnable | type) and fields_of(value) is not None


def _has_attributes(value: Any) -> bool:
    if callable(value) or isinstance(value, (Runnable, tuple, frozenset, *_SCALARS)):
        return False
    return hasattr(value, "__dict__") or bool(_slots(value))


def _slots(value: Any) -> dict[str, Any]:
    kinds = (vars(kind) for kind in type(value).__mro__ if "__slots__" in vars(kind))
    names = (name for kind in kinds for name, each in kind.items() if inspect.ismemberdescriptor(each))
    return {name: getattr(value, name) for name in names if hasattr(value, name)}


def _is_data_object(value: Any, seen: set[int]) -> bool:
    if not _has_attributes(value):
        return False
    return all(_holds_no_handle(item, seen) for item in dict(_content(value)).values())


def _holds_no_handle(value: Any, seen: set[int]) -> bool:
    # A lock guards the data beside it, and does not make a handle of it.
    is_leaf = isinstance(value, (*_SCALARS, *_LOCKS)) or type(value).__module__ in ("datetime", "decimal")
    if is_leaf or id(value) in seen:
        return True
    seen.add(id(value))
    if isinstance(value, (dict, tuple, frozenset, *_SEQUENCES)) or _is_record(value):
        content = _content(value)
        items = content.values() if isinstance(content, dict) else content
        return all(_holds_no_handle(item, seen) for item in items)
    return _is_data_object(value, seen)


def _content(value: Any) -> dict[Any, Any] | list[Any]:
    if isinstance(value, dict):
        return dict(value)
    if isinstance(value, (tuple, frozenset, *_SEQUENCES)):
        return list(value)
    return {**(fields_of(value) or _slots(value)), **getattr(value, "__dict__", {})}


def _same(before: Any, after: Any) -> bool:
    if isinstance(before, dict):
        return before.keys() == after.keys() and all(before[name] is after[name] for name in before)
    return list(map(id, before)) == list(map(id, after))


def put(holder: Any, name: Any, item: Any) -> None:
    if isinstance(holder, dict):
        holder[name] = item
    else:
        object.__setattr__(holder, name, item)
