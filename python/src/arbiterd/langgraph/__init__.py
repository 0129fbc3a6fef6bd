"""The LangGraph adapter. `Arbiter.voted`, `Arbiter.given` and `Arbiter.middleware` are its way in."""

try:
    from arbiterd.langgraph._ballot import tool_calls
    from arbiterd.langgraph._listener import sample, target
except ModuleNotFoundError as error:
    raise ImportError("this needs LangGraph: install arbiterd-client[langgraph]") from error

__all__ = ["sample", "target", "tool_calls"]
