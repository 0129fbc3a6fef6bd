"""Reading model responses by their shape, so that no provider's package is needed."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from arbiterd._canonical import canonical, digest, parsed

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TEXT_BLOCKS = ("text", "output_text", "input_text")
_MEDIA_BLOCKS = ("image", "image_url", "input_image", "audio", "input_audio", "video", "file", "document")


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: Any


def field(source: Any, name: str) -> Any:
    return source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)


def is_langchain_message(value: object) -> bool:
    return hasattr(value, "additional_kwargs") and hasattr(value, "content")


def is_response(value: object) -> bool:
    return (
        is_langchain_message(value)
        or field(value, "role") == "assistant"
        or field(value, "object") in ("chat.completion", "response")
        or _is_structured(value)
    )


def response_id(response: Any) -> str:
    """The id that came with a response, or "" if none did."""
    if _is_structured(response):
        return response_id(response["raw"])
    if not is_response(response):
        return ""
    # LangChain makes up `id` for each call, so only the provider's own shows a gateway's replay.
    metadata = field(response, "response_metadata") or {}
    found = str(metadata.get("id") or metadata.get("response_id") or field(response, "id") or "")
    # OpenAI's protocol has ids, but LangChain drops them from a streamed response.
    return "" if metadata.get("model_provider") == "openai" and found.startswith("lc_") else found


def split_choices(response: Any) -> list[Any]:
    """A completion with several choices as one completion for each. They are separate samples."""
    if field(response, "object") != "chat.completion" or len(field(response, "choices")) < 2:
        return [response]
    shared = response_id(response)
    return [
        {"object": "chat.completion", "id": shared and f"{shared}/{index}", "choices": [choice]}
        for index, choice in enumerate(field(response, "choices"))
    ]


def answer_of(response: Any) -> Any:
    """What a response says: its tool calls without their ids, or else its text. Other values pass through."""
    if _is_structured(response):
        return "" if response["parsed"] is None else response["parsed"]
    if not is_response(response):
        return response
    calls = [{"name": call.name, "args": call.arguments} for call in tool_calls(response)]
    return sorted(calls, key=canonical) or content_of(response)


def message_view(value: Any) -> Any:
    """For `canonical`: a LangChain message stands for what it says."""
    return parsed(answer_of(value)) if is_langchain_message(value) else value


def content_of(message: Any) -> Any:
    """A message's text, followed in a list by its media if it has any."""
    blocks = _blocks(message)
    text = "".join(
        block if isinstance(block, str) else field(block, "text")
        for block in blocks
        if isinstance(block, str) or field(block, "type") in _TEXT_BLOCKS
    )
    media = [block for block in blocks if field(block, "type") in _MEDIA_BLOCKS]
    return [text, *media] if media else text


def whole_content(message: Any) -> Any:
    content = field(message, "content")
    only_text = isinstance(content, list) and all(field(block, "type") == "text" for block in content)
    return content_of(message) if only_text else content


def transcript_id(reply: Any) -> str:
    """Like `response_id`, for a message that may have been through a graph."""
    found = response_id(reply)
    # LangGraph gives a random UUID to any message that has no id, replayed or not.
    made_up = _UUID.fullmatch(found) and found not in (field(reply, "response_metadata") or {}).values()
    return "" if made_up else found


def tool_calls(message: Any) -> list[ToolCall]:
    calls = field(_message(message), "tool_calls") or [
        block for block in _blocks(message) if field(block, "type") in ("tool_use", "function_call")
    ]
    return [_tool_call(call) for call in calls]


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


def _is_structured(value: object) -> bool:
    """Whether this is what LangChain's with_structured_output(include_raw=True) returns."""
    return isinstance(value, Mapping) and "parsed" in value and is_langchain_message(value.get("raw"))


def _message(response: Any) -> Any:
    if field(response, "object") == "chat.completion":
        return next((field(choice, "message") for choice in field(response, "choices")), None)
    return response


def _blocks(response: Any) -> list[Any]:
    if field(response, "object") == "response":
        items: Iterable[Any] = field(response, "output")
        return [b for item in items for b in (_blocks(item) if field(item, "type") == "message" else [item])]
    content = field(_message(response), "content")
    return [content] if isinstance(content, str) else list(content or ())


def _tool_call(call: Any) -> ToolCall:
    function = field(call, "function") or call
    arguments: Any = next(
        (a for n in ("args", "arguments", "input") if (a := field(function, n)) is not None), {}
    )
    if isinstance(arguments, str) and not isinstance(parsed(arguments), str):
        arguments = json.loads(arguments) if arguments.lstrip().startswith("{") else arguments
    return ToolCall(field(call, "call_id") or field(call, "id") or "", field(function, "name"), arguments)
