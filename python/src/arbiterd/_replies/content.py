"""The content of a message: its text, its media and the reasoning beside them."""

import re
from collections.abc import Sequence
from typing import Any

from arbiterd._replies.fields import field, kind_of, plain

# Bedrock's and Gemini's blocks have no type.
_TEXT = ("text", "output_text", "input_text", "")
_MEDIA = re.compile("(input_)?(image|audio|video|file)(_url)?|document|media|blob|uri")
_UNTYPED_MEDIA = ("inline_data", "inlineData", "file_data", "fileData")
_REASONING = ("thinking", "reasoning", "thought")
# These tell how the answer came about, and are no part of it.
_NOTES = re.compile(
    "redacted_thinking|reasoning_(content|deadline)|refusal|compaction|fallback|container_upload|executable_code"
    "|mcp_list_tools|mcp_tool_listing|additional_tools|configuration_update|current_time_reminder|reference"
    "|code_execution_result|server_tool_(result|call_response)"
)
_UNTYPED_NOTES = re.compile(
    "thought(_?signature)?|reasoningContent|executable_?code|code_?execution_?result|tool_?(call|response)",
    re.IGNORECASE,
)


def blocks_of(message: Any) -> list[Any]:
    content = field(message, "content", "parts")
    if content is None:
        content = field(field(message, "audio"), "transcript") or []
    content = content if isinstance(content, list | tuple) else [content]
    phase = field(message, "phase")
    blocks = [{"type": "text", "text": each} if isinstance(each, str) else each for each in content]
    return [{**plain(block), "phase": phase} for block in blocks] if phase else blocks


def is_content(block: Any) -> bool:
    """Whether this is text, media, reasoning or a note in a format that is read here."""
    kind = kind_of(block)
    if _text(block) is not None or _is_media(block) or kind in _REASONING or _NOTES.fullmatch(kind):
        return True
    members = plain(block)
    return not kind and isinstance(members, dict) and all(map(_UNTYPED_NOTES.fullmatch, members))


def said(blocks: Sequence[Any]) -> Any:
    """The text, followed in a list by the media if there are any."""
    media = [plain(block) for block in blocks if _is_media(block)]
    return [text_in(blocks), *media] if media else text_in(blocks)


def text_in(blocks: Sequence[Any]) -> str:
    return "".join(_text(block) or "" for block in blocks if not _is_aside(block))


def reasoning_in(blocks: Sequence[Any]) -> str:
    """What the model wrote on the way to its answer."""
    parts = []
    for block in blocks:
        if _is_aside(block):
            parts.append(_text(block) or "")
        elif kind_of(block) in _REASONING:
            thought = field(block, "thinking", "reasoning") or field(block, "summary") or blocks_of(block)
            parts += (
                [thought] if isinstance(thought, str) else [field(each, "text") or "" for each in thought]
            )
    return "".join(parts)


def joined(content: Any) -> Any:
    """A message's content with nothing left out, as one text if it is only text."""
    if not isinstance(content, list):
        return plain(content)
    blocks = blocks_of({"content": content})
    return text_in(blocks) if all(map(_is_only_text, blocks)) else plain(content)


def _is_only_text(block: Any) -> bool:
    text = _text(block)
    return (
        text is not None and not _is_aside(block) and (bool(kind_of(block)) or plain(block) == {"text": text})
    )


def _text(block: Any) -> str | None:
    # OpenTelemetry's text is its `content`.
    text = field(block, "text", "content") if kind_of(block) else field(block, "text")
    return text if kind_of(block) in _TEXT and isinstance(text, str) else None


def _is_media(block: Any) -> bool:
    return bool(_MEDIA.fullmatch(kind_of(block)) or field(block, *_UNTYPED_MEDIA))


def _is_aside(block: Any) -> bool:
    return field(block, "phase") == "commentary" or field(block, "thought") is True
