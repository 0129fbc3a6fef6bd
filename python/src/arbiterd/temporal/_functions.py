"""Functions as data. Only a reference is sent, so a worker runs no code that it does not have already."""

import contextlib
import functools
import hashlib
import inspect
import marshal
import operator
import sys
from collections.abc import Callable, Iterable
from types import CellType, CodeType, FunctionType
from typing import Any

from arbiterd._errors import UsageError
from arbiterd.temporal._values import decode, encode, look_up, real_name

_MAKERS: dict[str, Callable[..., Any]] = {
    "partial": functools.partial,
    "itemgetter": operator.itemgetter,
    "attrgetter": operator.attrgetter,
}


def is_function(value: object) -> bool:
    """The text of a LangChain message is a string that can be called."""
    return callable(value) and not isinstance(value, str)


def write_function(function: Any) -> dict[str, Any]:
    """A top-level function goes by its name. Any other goes as what makes it, with the values it holds."""
    if isinstance(function, functools.partial):
        return _recipe("partial", function.func, *function.args, **function.keywords)
    if isinstance(function, operator.itemgetter | operator.attrgetter):
        return _recipe(type(function).__name__, *function.__reduce__()[1])
    if not inspect.isfunction(function):
        owner = getattr(function, "__self__", None)
        if hasattr(function, "__qualname__") and (owner is None or inspect.ismodule(owner)):
            return {"name": name_of(function)}
        raise UsageError(f"{function!r} holds an object, which cannot go to a worker: call it in a function")
    if look_up(function.__module__, function.__qualname__) is function:
        return {"name": name_of(function)}
    code = _code_name(function.__globals__["__name__"], function.__code__)
    try:
        held = [cell.cell_contents for cell in function.__closure__ or ()]
        return _recipe(code, function.__defaults__, function.__kwdefaults__, *held)
    except (UsageError, ValueError, RecursionError) as error:
        raise UsageError(f"{function.__qualname__} holds a variable that cannot be sent: {error}") from None


def name_of(function: Any) -> str:
    name = getattr(function, "__qualname__", type(function).__name__)
    return f"{real_name(getattr(function, '__module__', None) or 'builtins')}:{name}"


class Functions:
    """What a worker may run: the registered functions, and the unnamed ones in their modules."""

    def __init__(self, functions: Iterable[Callable[..., Any]]) -> None:
        self._named: dict[str, Callable[..., Any]] = {}
        self._makers, self._modules = dict(_MAKERS), set[str]()
        for function in functions:
            if not (callable(function) and hasattr(function, "__qualname__")):
                raise UsageError(f"functions holds {function!r}, which is not a function")
            name = name_of(function)
            if self._named.setdefault(name, function) != function and not name.endswith("<lambda>"):
                raise UsageError(f"functions holds two that are named {name}, and are found by that name")
            self.add_module(name.partition(":")[0])

    def add_module(self, name: str) -> None:
        if name in self._modules:
            return
        with contextlib.suppress(KeyError, OSError, TypeError):  # A built-in module has no source.
            module = sys.modules[name]
            codes = [compile(inspect.getsource(module), name, "exec", dont_inherit=True)]
            for code in codes:
                codes += filter(inspect.iscode, code.co_consts)
                self._makers[_code_name(name, code)] = functools.partial(_enclose, code, vars(module))
            self._modules.add(name)

    def find(self, name: str) -> Callable[..., Any]:
        if name not in self._named:
            raise UsageError(f"the worker has not registered {name}: add it to the functions of its Plugin")
        return self._named[name]

    def identify(self, tool: Any) -> str:
        """A method of another object has the same name, and would act on another account."""
        if self.find(name := name_of(tool)) != tool:
            raise UsageError(f"the effect {name} is not the one that the worker has registered by that name")
        return name

    def read(self, written: dict[str, Any]) -> Any:
        if "name" in written:
            return self.find(written["name"])
        if "value" in written:
            return decode(written["value"])
        if make := self._makers.get(maker := written["maker"]):
            keywords = {name: self.read(each) for name, each in written["keywords"].items()}
            return make(*map(self.read, written["arguments"]), **keywords)
        if maker.partition(":")[0] in self._modules:
            # During a deployment the next branch may fare better, so this is no mistake of the caller's.
            raise LookupError(f"this worker has another version of {maker}, or of Python")
        raise UsageError(f"the worker cannot find {maker}: register a workflow or a function of that module")


def _recipe(maker: str, /, *arguments: Any, **keywords: Any) -> dict[str, Any]:
    def write(part: Any) -> dict[str, Any]:
        return write_function(part) if is_function(part) else {"value": encode(part)}

    named = {name: write(each) for name, each in keywords.items()}
    return {"maker": maker, "arguments": [*map(write, arguments)], "keywords": named}


def _enclose(code: CodeType, names: dict[str, Any], defaults: Any, keywords: Any, *held: Any) -> FunctionType:
    function = FunctionType(code, names, argdefs=defaults, closure=tuple(map(CellType, held)))
    function.__kwdefaults__ = keywords
    return function


def _code_name(module: str, code: CodeType) -> str:
    """It holds a digest of what the code does. A line number might come to mean another lambda."""
    return f"{real_name(module)}:{code.co_qualname}@{hashlib.sha256(_spell(code)).hexdigest()[:16]}"


def _spell(code: CodeType) -> bytes:
    constants = tuple(_spell(each) if inspect.iscode(each) else each for each in code.co_consts)
    placeless = code.replace(co_consts=constants, co_filename="", co_firstlineno=1, co_linetable=b"")
    return marshal.dumps(placeless, 2)  # Later versions of the format depend on reference counts.
