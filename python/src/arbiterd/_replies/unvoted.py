"""The parts of a result that one model wrote, and that no vote has covered."""

import contextlib
import copy
from collections.abc import Iterable
from typing import Any

from arbiterd._canonical import View, canonical, digest, parsed, parts_in
from arbiterd._errors import ArbiterError
from arbiterd._replies.fields import field
from arbiterd._replies.reply import read_reply
from arbiterd._replies.shapes import is_response

# A shorter text may be the caller's own by chance.
_FEWEST_WORDS = 4
_REMEMBERED_TEXTS = 256


def _said(part: Any) -> Any:
    if is_response(part) and (reply := read_reply(part)):
        return [parsed(reply.answer), (reply.reasoning + (reply.text if reply.calls else "")).strip()]
    return part


def wording(value: object, view: View | None = _said) -> str:
    """A digest of all that a value says. By default the ids of the responses in it do not count."""
    try:
        return digest(canonical(value, view=view, by_identity=True, by_state=True))
    except (ArbiterError, RecursionError):
        return f"object {id(value)}"  # What cannot be read is equal only to itself.


def _call_ids(value: object) -> list[str]:
    with contextlib.suppress(ArbiterError, RecursionError):
        replies = filter(None, map(read_reply, filter(is_response, parts_in(value))))
        return [call.id for reply in replies for call in reply.calls]
    return []


def with_call_ids(result: Any, winner: Any) -> Any:
    """A result whose tool calls have the ids of the winner's, since the tools' results will name those."""
    own, won = _call_ids(result), _call_ids(winner)
    if own and len(own) == len(won):
        ids = dict(zip(own, won, strict=True))
        # A deep copy takes an object that is in its memo to have been copied already.
        memo = {id(part): ids[part] for part in parts_in(result) if isinstance(part, str) and part in ids}
        with contextlib.suppress(TypeError):
            return copy.deepcopy(result, memo)
    return result


def _beside_turns(part: Any) -> Any:
    """An agent's own turns in a conversation with the user are trusted."""
    if isinstance(part, list) and any(str(field(each, "role", "type")) in ("user", "human") for each in part):
        return [each for each in part if not is_response(each)]
    return parsed(part)


def texts_in(value: object, view: View = parsed) -> set[str]:
    with contextlib.suppress(ArbiterError, RecursionError):
        texts = (part for part in parts_in(value, view) if isinstance(part, str))
        return {text for text in texts if len(text.split(maxsplit=_FEWEST_WORDS)) >= _FEWEST_WORDS}
    return set()


class UnvotedTexts:
    """The newest such texts of a run, by which it knows one that comes back as a given value."""

    def __init__(self) -> None:
        self._texts: dict[str, bool] = {}

    def add(self, texts: Iterable[str], *, unless_repeated: bool = False) -> None:
        for text in sorted(texts):
            repeated = self._texts.pop(text, None) is not None
            self._texts[text] = not (repeated and unless_repeated)
        for text in list(self._texts)[:-_REMEMBERED_TEXTS]:
            self._texts.pop(text, None)

    def found_in(self, value: object) -> bool:
        """A text must be most of a string, or a document would be taken for a model's quote from it."""
        texts = [text for text, unvoted in list(self._texts.items()) if unvoted]
        held = texts_in(value, _beside_turns) if texts else ()
        return any(2 * len(text) >= len(each) and text in each for each in held for text in texts)
