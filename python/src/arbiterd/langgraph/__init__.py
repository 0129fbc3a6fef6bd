"""The LangGraph adapter. `Arbiter.voted`, `Arbiter.given` and `Arbiter.middleware` are its way in."""

from arbiterd.langgraph._ballot import tool_calls
from arbiterd.langgraph._branch import sample, target

__all__ = ["sample", "target", "tool_calls"]
