"""The LangGraph adapter. `Arbiter.voted` and `Arbiter.given` are its way in."""

from arbiterd.langgraph._branch import sample

__all__ = ["sample"]
