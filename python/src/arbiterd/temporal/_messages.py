"""What a workflow and its activities send each other.

Histories store these messages, and later releases must replay them. So a member may be added, but never
renamed.
"""

import base64
import contextlib
import inspect
import json
from typing import Any

from google.protobuf.message import Message
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError

from arbiterd import _errors
from arbiterd import arbiter_pb2 as pb
from arbiterd._errors import UsageError
from arbiterd._machine.branch import Effect, Job, Outcome, Task
from arbiterd._machine.options import StepOptions
from arbiterd._replies.copies import Sample
from arbiterd._steps.effects import takes_key
from arbiterd._steps.memo import Answer
from arbiterd._steps.work import Scope
from arbiterd.temporal._functions import Functions, name_of, write_function
from arbiterd.temporal._values import decode, encode

BRANCH, GIVEN, EFFECT = "arbiterd.branch", "arbiterd.given", "arbiterd.effect"
ARBITRATE, REPORT = "arbiterd.arbitrate", "arbiterd.report"

_LARGEST_PAYLOAD = 2_000_000
"""Temporal's limit is 2 MiB. The rest is left for a codec that encrypts."""
_SMALL_RESULT = 4096
_OF_A_JOB = ("branch_id", "node_id", "index", "arguments", "from_state", "key_prefix")
_OF_AN_OUTCOME = ("result", "whole", "prose", "forks", "fields")

_OWN_ERRORS: dict[str, type[BaseException]] = {
    "TimeoutError": TimeoutError,
    **dict(inspect.getmembers(_errors, lambda kind: getattr(kind, "__module__", "") == _errors.__name__)),
}


def pack(message: Any, what: str) -> RawValue:
    """Temporal's own JSON would sort the keys of a user's dictionary."""
    text = json.dumps(message, ensure_ascii=False, separators=(",", ":"))
    data = text.encode(errors="backslashreplace")
    if len(data) > _LARGEST_PAYLOAD:
        raise UsageError(
            f"{what} takes {len(data):,} bytes, and a payload of Temporal holds {_LARGEST_PAYLOAD:,}. "
            "Keep large data elsewhere and pass its name, or split the step."
        )
    return RawValue(Payload(metadata={"encoding": b"json/plain"}, data=data))


def unpack(raw: RawValue) -> Any:
    return json.loads(raw.payload.data)


def write_proto(message: Message) -> str:
    return base64.b64encode(message.SerializeToString()).decode()


def write_job(job: Job) -> dict[str, Any]:
    options = job.task.options
    return {
        **{name: encode(getattr(job, name)) for name in _OF_A_JOB},
        "kind": job.task.kind,
        "function": write_function(job.task.function),
        "key": options.key and write_function(options.key),
        "options": {
            "timeout": options.timeout,
            "match": options.match,
            "mask": sorted(options.mask),
            "unvoted": sorted(options.unvoted),
        },
        "replay": job.replay,
    }


def read_job(message: Any, functions: Functions) -> Job:
    options = StepOptions(**message["options"], key=message["key"] and functions.read(message["key"]))
    scope = Scope(identify=functions.identify)
    return Job(
        **{name: decode(message[name]) for name in _OF_A_JOB},
        task=Task(functions.read(message["function"]), options, message["kind"], scope),
        replay={place: Answer(*decode(answer)) for place, answer in message["replay"].items()},
    )


def write_outcome(outcome: Outcome, branch_id: str) -> RawValue:
    if outcome.error:
        outcome.result = None  # It may be the very thing that is not data.
    message = {
        **{name: encode(getattr(outcome, name)) for name in _OF_AN_OUTCOME},
        "evidence": write_proto(outcome.evidence),
        "error": outcome.error and _write_error(outcome.error),
        "samples": outcome.samples,
        "effects": [[each.name, each.shown, _write_call(each)] for each in outcome.effects],
        "answers": _write_answers(outcome),
    }
    return pack(message, f"the result of {branch_id!r}")


def _write_call(effect: Effect) -> dict[str, Any]:
    """A key that the branch has passed itself serves as well, unless it is blank."""
    tool, args, kwargs = effect.tool, list(effect.args), effect.kwargs
    passed = inspect.signature(tool).bind_partial(*args, **kwargs).arguments if takes_key(tool) else None
    keyed = passed is not None and bool(passed.get("idempotency_key", True))
    return {"function": name_of(tool), "args": encode(args), "kwargs": encode(kwargs), "keyed": keyed}


def _write_answers(outcome: Outcome) -> dict[str, Any]:
    """Unless its own effects will change them, only small results are worth their room in the history."""
    written = {}
    for place, answer in outcome.answers.items():
        with contextlib.suppress(UsageError):  # A further branch then calls the tool itself.
            data = encode(list(answer))
            if outcome.effects or len(json.dumps(data)) <= _SMALL_RESULT:
                written[place] = data
    return written


def read_outcome(message: Any) -> Outcome:
    """The workflow only hands `answers` and the effects' calls on, so they stay encoded."""
    return Outcome(
        **{name: decode(message[name]) for name in _OF_AN_OUTCOME},
        evidence=pb.Branch.FromString(base64.b64decode(message["evidence"])),
        error=message["error"] and _read_error(message["error"]),
        samples=[Sample(*each) for each in message["samples"]],
        effects=[Effect(name, shown, call, (), {}) for name, shown, call in message["effects"]],
        answers=message["answers"],
    )


def _write_error(error: BaseException) -> list[str]:
    kind = type(error)
    is_namesake = _OWN_ERRORS.get(kind.__name__, kind) is not kind
    return [f"{kind.__module__}.{kind.__name__}" if is_namesake else kind.__name__, str(error)[:10_000]]


def _read_error(written: list[str]) -> BaseException:
    """The client's own errors keep their class. Any other becomes Temporal's, and names its class."""
    name, text = written
    return _OWN_ERRORS[name](text) if name in _OWN_ERRORS else ApplicationError(text, type=name)
