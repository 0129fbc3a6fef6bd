"""One call of a LangChain tool: what it asks, and how to make it later."""

import copy
import dataclasses
import enum
import inspect
from collections.abc import Collection, Mapping
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolCallId
from langchain_core.utils.pydantic import get_fields
from langgraph.config import get_config
from langgraph.prebuilt import ToolRuntime
from langgraph.runtime import get_runtime
from pydantic import PydanticInvalidForJsonSchema

from arbiterd._canonical import call_key
from arbiterd.langgraph._store import Overlay

_STORE, _RUNTIME = "store", "runtime"


@dataclasses.dataclass
class ToolRequest:
    tool: BaseTool
    input: Any
    call_id: str | None
    settings: dict[str, Any]
    """What the caller added to the node's `configurable`."""
    has_run: bool = False
    """Only an effect of shadow mode's first branch runs when it is called."""
    _coerced: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        self.input = copy.copy(self.input)  # A loop may fill one dict again for its next call.

    def validate(self) -> None:
        valid = self.tool._parse_input(copy.copy(self.input), self.call_id)
        # Only scalars: a richer value may hide its content, as a secret does, or gain generated fields.
        if isinstance(valid, dict):
            self._coerced = {k: v for k, v in valid.items() if isinstance(v, str | int | float | enum.Enum)}

    def key(self, unvoted: Collection[str] = ()) -> str:
        """The tool with the caller's arguments and the fixed defaults."""
        arguments = self.arguments()
        if voted := {name: value for name, value in self.settings.items() if name != "thread_id"}:
            arguments["$config"] = voted
        return call_key(self.tool.name, arguments, unvoted)

    def arguments(self) -> dict[str, Any]:
        schema = _properties(self.tool)
        given = self._given() if isinstance(self.input, dict) else {next(iter(schema), ""): self.input}
        arguments = {name: about["default"] for name, about in schema.items() if "default" in about}
        return arguments | {name: self._coerced.get(name, value) for name, value in given.items()}

    def returns_command(self) -> bool:
        function = getattr(self.tool, "func", None) or getattr(self.tool, "coroutine", None)
        return function is not None and "Command" in str(inspect.signature(function).return_annotation)

    def has_injected(self) -> bool:
        return isinstance(self.input, dict) and len(self._given()) < len(self.input)

    def not_injected(self) -> str:
        """The arguments that only a ToolNode could fill in."""
        fields = get_fields(self.tool.get_input_schema())
        by_itself = {
            name for name, about in fields.items() if InjectedToolCallId in getattr(about, "metadata", ())
        }
        visible = self.tool._filter_injected_args(dict.fromkeys(fields))
        return ", ".join(sorted(fields.keys() - visible.keys() - by_itself))

    def answered(self, text: str) -> Any:
        """`text` in the form that the tool's own result would have."""
        if not self.call_id:
            return text
        message = ToolMessage("", tool_call_id=self.call_id, name=self.tool.name)
        message.content = text  # The constructor would make a plain string of a stand-in.
        return message

    def run(self, asynchronous: bool) -> Any:
        """Makes the call for real, in the node's own runtime and not in the branch's."""
        config: RunnableConfig = {
            **get_config(),
            "configurable": get_config()["configurable"] | self.settings,
        }
        given = self.input
        if isinstance(given, dict):
            given = {name: _real(value, config) for name, value in given.items()}
        call = {"type": "tool_call", "name": self.tool.name, "args": given, "id": self.call_id}
        only_async = getattr(self.tool, "func", True) is None
        invoke = self.tool.ainvoke if asynchronous or only_async else self.tool.invoke
        return invoke(call if self.call_id else given, config)

    def saved(self) -> dict[str, Any]:
        given, injected = self.input, {}
        if isinstance(given, dict):
            injected = {name: kind for name, value in given.items() if (kind := _injected(value))}
            given = {name: value for name, value in given.items() if name not in injected}
        call = {"tool": self.tool.name, "input": given, "id": self.call_id}
        return call | {"injected": injected, "settings": self.settings}

    @classmethod
    def restored(cls, saved: dict[str, Any], tools: Mapping[str, BaseTool]) -> "ToolRequest":
        request = cls(tools[saved["tool"]], saved["input"], saved["id"], saved["settings"])
        for name, (kind, state) in saved["injected"].items():
            # `run` fills in the rest of a ToolRuntime.
            runtime: Any = ToolRuntime(state, None, {}, print, request.call_id, None)
            request.input[name] = get_runtime().store if kind == _STORE else runtime
        return request

    def _given(self) -> dict[str, Any]:
        return self.tool._filter_injected_args(self.input)


def user_settings(config: RunnableConfig | None) -> dict[str, Any]:
    """The entries of `configurable` that are not LangGraph's own."""
    entries = (config or {}).get("configurable", {})
    return {name: value for name, value in entries.items() if not name.startswith(("__", "checkpoint_"))}


def own_settings(config: RunnableConfig | None, inherited: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in user_settings(config).items()
        if name not in inherited or inherited[name] is not value
    }


def _properties(tool: BaseTool) -> dict[str, Any]:
    try:
        return tool.args
    except PydanticInvalidForJsonSchema:
        # langchain-core 1.2 puts injected arguments, such as the store, into `args`.
        schema: Any = tool.tool_call_schema
        return dict(schema.model_json_schema()["properties"])


def _injected(value: Any) -> list[Any] | None:
    """What to save of an argument that belongs to one invocation."""
    if isinstance(value, ToolRuntime):
        return [_RUNTIME, value.state]
    return [_STORE, None] if isinstance(value, Overlay) else None


def _real(value: Any, config: RunnableConfig) -> Any:
    runtime = get_runtime()
    if isinstance(value, ToolRuntime):
        shared = {each.name for each in dataclasses.fields(value)} & {
            each.name for each in dataclasses.fields(runtime)
        }
        return dataclasses.replace(value, config=config, **{name: getattr(runtime, name) for name in shared})
    return runtime.store if isinstance(value, Overlay) else value
