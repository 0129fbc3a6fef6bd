"""One call of a LangChain tool: what it asks, and how to make it later."""

import copy
import enum
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolCallId
from langchain_core.utils.pydantic import get_fields
from langgraph.config import get_config

from arbiterd._canonical import call_key


@dataclass
class ToolRequest:
    tool: BaseTool
    input: Any
    call_id: str | None
    settings: dict[str, Any]
    """What the caller added to the node's `configurable`."""
    _coerced: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.input = copy.copy(self.input)  # A loop may fill one dict again for its next call.

    def validate(self) -> None:
        valid = self.tool._parse_input(copy.copy(self.input), self.call_id)
        # Only scalars: a richer value may hide its content, as a secret does, or gain generated fields.
        if isinstance(valid, dict):
            self._coerced = {k: v for k, v in valid.items() if isinstance(v, str | int | float | enum.Enum)}

    def key(self, unvoted: Collection[str] = ()) -> str:
        """The tool with the caller's arguments and the fixed defaults."""
        schema = self.tool.args
        given = self._given() if isinstance(self.input, dict) else {next(iter(schema), ""): self.input}
        arguments = {name: about["default"] for name, about in schema.items() if "default" in about}
        arguments |= {name: self._coerced.get(name, value) for name, value in given.items()}
        if voted := {name: value for name, value in self.settings.items() if name != "thread_id"}:
            arguments["$config"] = voted
        return call_key(self.tool.name, arguments, unvoted)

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
        return ToolMessage(text, tool_call_id=self.call_id, name=self.tool.name) if self.call_id else text

    def run(self, asynchronous: bool) -> Any:
        call = {"type": "tool_call", "name": self.tool.name, "args": self.input, "id": self.call_id}
        config: RunnableConfig = {"configurable": get_config()["configurable"] | self.settings}
        only_async = getattr(self.tool, "func", True) is None
        invoke = self.tool.ainvoke if asynchronous or only_async else self.tool.invoke
        return invoke(call if self.call_id else self.input, config)

    def _given(self) -> dict[str, Any]:
        return self.tool._filter_injected_args(self.input)


def own_settings(config: RunnableConfig | None, inherited: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in (config or {}).get("configurable", {}).items()
        if not name.startswith(("__", "checkpoint_"))
        and (name not in inherited or inherited[name] is not value)
    }
