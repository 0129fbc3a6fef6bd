"""The content of a message: its text, its media and the reasoning beside them."""

from collections.abc import Mapping, Sequence
from typing import Any

from arbiterd._replies.fields import field, kind_of, plain

# Bedrock's and Gemini's blocks have no type.
_TEXT = ("text", "output_text", "input_text", "")
_MEDIA = (
    "image",
    "image_url",
    "input_image",
    "audio",
    "input_audio",
    "video",
    "file",
    "input_file",
    "document",
)
_GEMINI_MEDIA = ("inline_data", "inlineData", "file_data", "fileData")


def blocks_of(message: Any) -> list[Any]:
    content = field(message, "content", "parts")
    if isinstance(content, str | Mapping):
        content = [content]
    phase = field(message, "phase")
    blocks = [{"type": "text", "text": each} if isinstance(each, str) else each for each in content or ()]
    return [{**plain(block), "phase": phase} for block in blocks] if phase else blocks


def said(blocks: Sequence[Any]) -> Any:
    """The text, followed in a list by the media if there are any."""
    media = [plain(block) for block in blocks if kind_of(block) in _MEDIA or field(block, *_GEMINI_MEDIA)]
    return [text_in(blocks), *media] if media else text_in(blocks)


def text_in(blocks: Sequence[Any]) -> str:
    return "".join(_text(block) for block in blocks if not _is_aside(block))


def reasoning_in(blocks: Sequence[Any]) -> str:
    """What the model wrote on the way to its answer."""
    parts = []
    for block in blocks:
        if _is_aside(block):
            parts.append(_text(block))
        elif kind_of(block) in ("thinking", "reasoning"):
            thought = field(block, "thinking", "reasoning") or field(block, "summary") or blocks_of(block)
            parts += (
                [thought] if isinstance(thought, str) else [field(each, "text") or "" for each in thought]
            )
    return "".join(parts)


def whole_content(message: Any) -> Any:
    """A message's content with nothing left out, as one text if it is only text."""
    return joined(field(message, "content", "parts"))


def joined(content: Any) -> Any:
    if not isinstance(content, list):
        return plain(content)
    blocks = blocks_of({"content": content})
    if all(map(_is_only_text, blocks)):
        return "".join(map(_text, blocks))
    return plain(content)


def _is_only_text(block: Any) -> bool:
    if kind_of(block):
        return kind_of(block) in _TEXT
    return bool(_text(block)) and plain(block) == {"text": _text(block)}


def _text(block: Any) -> str:
    text = field(block, "text") if kind_of(block) in _TEXT else None
    return text if isinstance(text, str) else ""


def _is_aside(block: Any) -> bool:
    return field(block, "phase") == "commentary" or field(block, "thought") is True
