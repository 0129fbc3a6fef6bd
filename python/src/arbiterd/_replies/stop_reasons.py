"""Whether a model finished its reply."""

import re
from typing import Any

from arbiterd._replies.fields import field

# vLLM puts the matched stop string in stop_reason, so finish_reason comes first.
STOP_REASONS = (
    "finish_reason",
    "finishReason",
    "stop_reason",
    "stopReason",
    "done_reason",
    "completionReason",
)

# Providers keep adding ways to fail, so only the ways to finish are listed. LangChain repeats a reason that
# came in two chunks, as in "stopstop".
_FINISHED = re.compile(
    "(stop|stopsequence|stopcriteriamet|endturn|end|eos|eostoken|endoftext|complete|completed|finish"
    "|finished|normal|toolcalls|toolcall|tooluse|functioncall|finishreasonunspecified|null)+"
)


def unfinished(report: Any) -> str:
    """Why a response, choice or message's metadata says that the reply is no answer, or "" if it is one."""
    reason = str(field(report, *STOP_REASONS) or "")
    if reason and not _FINISHED.fullmatch(reason.lower().replace("_", "")):
        return f"it stopped with the reason {reason!r}"
    if field(report, "error"):
        return "it carries an error"
    status = field(report, "status")
    if status in ("incomplete", "failed", "cancelled", "in_progress", "queued"):
        detail = field(field(report, "incomplete_details"), "reason")
        return f"its status is {status!r}" + (f", with the reason {detail!r}" if detail else "")
    feedback = field(report, "prompt_feedback", "promptFeedback")
    blocked = str(field(feedback, "block_reason", "blockReason") or "")
    if blocked and not blocked.endswith("UNSPECIFIED"):
        return f"its prompt was blocked with the reason {blocked!r}"
    if field(report, "amazon-bedrock-guardrailAction") == "INTERVENED":
        return "a guardrail intervened"
    return "it is only a part of a stream" if field(report, "done") is False else ""


def paused(report: Any) -> bool:
    """Whether the provider broke off a long turn, which the next call goes on with."""
    return field(report, "stop_reason") in ("pause_turn", "compaction")
