"""What a model's response says."""

from collections.abc import Sequence
from typing import Any

from arbiterd._canonical import parsed
from arbiterd._replies import read_reply
from arbiterd._shapes import is_langchain_message
from arbiterd._tool_calls import ToolCall


def answer_of(response: Any) -> Any:
    """A response's tool calls without their ids, or else its text. Other values pass through.

    Raises `FailedSample` if the response was cut off, filtered, refused or blocked.
    """
    if (reply := read_reply(response)) is None:
        return response
    reply.check()
    return reply.answer


def message_view(value: Any) -> Any:
    """For `canonical`: a LangChain message stands for what it says."""
    reply = read_reply(value) if is_langchain_message(value) else None
    return parsed(reply.answer) if reply else value


def tool_calls(response: Any) -> Sequence[ToolCall]:
    return reply.calls if (reply := read_reply(response)) else ()
