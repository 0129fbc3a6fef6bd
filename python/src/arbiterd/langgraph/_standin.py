"""What a branch gets in place of the result of an effect that has not run yet."""

import sys
from collections.abc import Callable
from typing import Any, Self

# These carry a tool's result from place to place, and decide nothing by it.
_CARRIERS = ("arbiterd", "langchain", "langgraph", "langsmith", "pydantic", "openai", "anthropic")
_COPIES = ("__str__", "__repr__", "__format__", "__add__", "strip", "rstrip", "lstrip", "replace", "encode")
_INSPECTIONS = (
    *("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"),
    *("__contains__", "__getitem__", "__iter__", "__len__", "__hash__"),
    *(name for name in vars(str) if not name.startswith("_") and name not in (*_COPIES, "maketrans")),
)


class StandIn(str):
    """Text that tells its branch when the program looks into it, or makes a copy that cannot be watched."""

    on_inspection: Callable[[], None]
    on_copy: Callable[[], None]

    def __new__(cls, text: str, on_inspection: Callable[[], None], on_copy: Callable[[], None]) -> Self:
        self = super().__new__(cls, text)
        self.on_inspection, self.on_copy = on_inspection, on_copy
        return self

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str.__str__(self),)

    def __bool__(self) -> bool:
        if _by_the_program():
            self.on_inspection()
        return True

    def __radd__(self, other: str) -> str:
        if _by_the_program():
            self.on_copy()
        return other + str.__str__(self)

    def __getattr__(self, name: str) -> Any:
        # The real result may be a dict or an object.
        if not name.startswith("_") and _by_the_program():
            self.on_inspection()
        raise AttributeError(name)


def _by_the_program() -> bool:
    caller = sys._getframe(2).f_globals.get("__name__", "")
    return caller != "copy" and not caller.startswith(_CARRIERS)


def _watched(name: str, notice: str) -> Callable[..., Any]:
    def method(self: StandIn, *args: Any, **kwargs: Any) -> Any:
        if _by_the_program():
            getattr(self, notice)()
        return getattr(str, name)(self, *args, **kwargs)

    return method


for _names, _notice in ((_INSPECTIONS, "on_inspection"), (_COPIES, "on_copy")):
    for _name in _names:
        setattr(StandIn, _name, _watched(_name, _notice))
