"""What a branch would do to the world, in a form that outlasts the process."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from langchain_core.tools import BaseTool
from langgraph.config import get_store, get_stream_writer
from langgraph.store.base import PutOp

from arbiterd import arbiter_pb2 as pb
from arbiterd._errors import UsageError
from arbiterd.langgraph._context import Change, Fill
from arbiterd.langgraph._request import ToolRequest


class Planned(NamedTuple):
    request: ToolRequest
    key: str
    placeholder: str
    """What stands for its result in the update until it has run."""


@dataclass
class Changes:
    """What a branch did to the store, the custom stream and the context."""

    writes: list[PutOp] = field(default_factory=list)
    chunks: list[Any] = field(default_factory=list)
    context: list[Change] = field(default_factory=list)
    """Never saved, since a context belongs to one invocation."""

    def __add__(self, later: "Changes") -> "Changes":
        return Changes(self.writes + later.writes, self.chunks + later.chunks, self.context + later.context)

    def apply(self, fill: Fill) -> None:
        if self.writes:
            get_store().batch([write._replace(value=fill(write.value)) for write in self.writes])
        for chunk in self.chunks:
            get_stream_writer()(fill(chunk))
        for change in self.context:
            change(fill)

    def saved(self) -> dict[str, Any]:
        return {"writes": [list(write) for write in self.writes], "chunks": self.chunks}

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> "Changes":
        return cls([PutOp(tuple(namespace), *rest) for namespace, *rest in saved["writes"]], saved["chunks"])


@dataclass
class Plan:
    update: Any
    summary: pb.Node
    """What later nodes are told of this one."""
    effects: list[Planned] = field(default_factory=list)
    before: Changes = field(default_factory=Changes)
    after: Changes = field(default_factory=Changes)

    def saved(self) -> dict[str, Any]:
        return {
            "update": self.update,
            "summary": self.summary.SerializeToString(),
            "effects": [[each.request.saved(), each.key, each.placeholder] for each in self.effects],
            "before": self.before.saved(),
            "after": self.after.saved(),
        }

    @classmethod
    def restored(cls, saved: dict[str, Any], tools: dict[str, BaseTool]) -> "Plan":
        if gone := [call["tool"] for call, *_ in saved["effects"] if call["tool"] not in tools]:
            raise UsageError(f"the thread stopped with {gone[0]!r} planned, which is no longer in effects")
        return cls(
            saved["update"],
            pb.Node.FromString(saved["summary"]),
            [Planned(ToolRequest.restored(call, tools), *rest) for call, *rest in saved["effects"]],
            Changes.restored(saved["before"]),
            Changes.restored(saved["after"]),
        )
