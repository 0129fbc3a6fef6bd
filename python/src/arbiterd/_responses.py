"""What a model's response says."""

from collections.abc import Sequence
from typing import Any

from arbiterd._canonical import canonical, digest, parsed
from arbiterd._content import whole_content
from arbiterd._replies import is_langchain_message, is_response, read_reply
from arbiterd._tool_calls import ToolCall

__all__ = ["ToolCall", "is_response", "whole_content"]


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


def response_id(response: Any) -> str:
    return reply.id if (reply := read_reply(response)) else ""


def transcript_id(response: Any) -> str:
    return reply.id if (reply := read_reply(response, through_graph=True)) else ""


def tool_calls(response: Any) -> Sequence[ToolCall]:
    return reply.calls if (reply := read_reply(response)) else ()


class SampleIds:
    """Gives branches that share any response one sample id, so that a fresh call cannot hide a replay."""

    def __init__(self) -> None:
        self._by_response: dict[str, str] = {}

    def identify(self, response_ids: Sequence[str]) -> str:
        known = {self._by_response[each] for each in response_ids if each in self._by_response}
        # A branch that replays two others cannot have the id of both.
        if not response_ids or not all(response_ids) or len(known) > 1:
            return ""
        sample_id = known.pop() if known else digest(canonical(response_ids))
        self._by_response.update(dict.fromkeys(response_ids, sample_id))
        return sample_id
