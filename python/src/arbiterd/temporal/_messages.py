"""What a workflow and its activities send each other.

Histories store these messages, and later releases must replay them. So a member may be added, but never
renamed.
"""

import base64
import contextlib
import inspect
import json
from collections.abc import Callable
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
from arbiterd._steps.memo import Answer
from arbiterd.temporal._values import decode, encode

BRANCH, GIVEN, EFFECT = "arbiterd.branch", "arbiterd.given", "arbiterd.effect"
ARBITRATE, REPORT = "arbiterd.arbitrate", "arbiterd.report"

LARGEST_PAYLOAD = 2_000_000
"""Temporal's limit is 2 MiB. The rest is left for a codec that encrypts."""
_SMALL_RESULT = 4096

_OWN_ERRORS = {"TimeoutError": TimeoutError} | {
    name: kind
    for name, kind in vars(_errors).items()
    if inspect.isclass(kind) and issubclass(kind, BaseException)
}


def pack(message: Any, what: str) -> RawValue:
    """Temporal's own JSON would sort the keys of a user's dictionary."""
    text = json.dumps(message, ensure_ascii=False, separators=(",", ":"))
    data = text.encode(errors="backslashreplace")
    if len(data) > LARGEST_PAYLOAD:
        raise UsageError(
            f"{what} takes {len(data):,} bytes, and a payload of Temporal holds {LARGEST_PAYLOAD:,}. "
            "Keep large data elsewhere and pass its name, or split the step."
        )
    return RawValue(Payload(metadata={"encoding": b"json/plain"}, data=data))


def unpack(raw: RawValue) -> Any:
    return json.loads(raw.payload.data)


def write_proto(message: Message) -> str:
    return base64.b64encode(message.SerializeToString()).decode()


def read_request(text: str) -> pb.ArbitrateRequest:
    return pb.ArbitrateRequest.FromString(base64.b64decode(text))


def name_of(function: Any) -> str:
    """The name under which a workflow asks a worker for a function."""
    name = getattr(function, "__qualname__", "")
    holds_state = inspect.ismethod(function) or ("<locals>" in name and function.__closure__)
    if not name or name.endswith("<lambda>") or holds_state:
        raise UsageError(
            f"{name or type(function).__name__} cannot go to a worker, because only a function's name is "
            "sent. Use a function that is defined at a module's top level, and pass its data in `after`."
        )
    return name


def write_job(job: Job) -> RawValue:
    options = job.task.options
    message = {
        "branch": job.branch_id,
        "node": job.node_id,
        "index": job.index,
        "kind": job.task.kind,
        "function": name_of(job.task.function),
        "arguments": encode(list(job.arguments)),
        "key": options.key and name_of(options.key),
        "options": {
            "timeout": options.timeout,
            "match": options.match,
            "mask": sorted(options.mask),
            "unvoted": sorted(options.unvoted),
        },
        "from_state": encode(job.from_state),
        "key_prefix": job.key_prefix,
        "replay": job.replay,
    }
    return pack(message, f"the input of {job.branch_id!r}")


def read_job(message: Any, find: Callable[[str], Any], scope: Any) -> Job:
    options = StepOptions(**message["options"], key=message["key"] and find(message["key"]))
    return Job(
        branch_id=message["branch"],
        node_id=message["node"],
        index=message["index"],
        task=Task(find(message["function"]), options, message["kind"], scope),
        arguments=decode(message["arguments"]),
        from_state=decode(message["from_state"]),
        key_prefix=message["key_prefix"],
        replay={place: Answer(*decode(answer)) for place, answer in message["replay"].items()},
    )


def write_outcome(outcome: Outcome, branch_id: str, write_tool: Callable[[Any], Any]) -> RawValue:
    message = {
        "evidence": write_proto(outcome.evidence),
        "error": outcome.error and write_error(outcome.error),
        "result": None if outcome.error else encode(outcome.result),
        "samples": outcome.samples,
        "effects": [
            [each.name, each.shown, write_tool(each.tool), encode(list(each.args)), encode(each.kwargs)]
            for each in outcome.effects
        ],
        "whole": outcome.whole,
        "prose": outcome.prose,
        "forks": encode([list(fork) for fork in outcome.forks]),
        "fields": outcome.fields,
        "answers": _write_answers(outcome),
    }
    return pack(message, f"the result of {branch_id!r}")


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
    """The workflow only hands `answers` on to later branches, so they stay encoded."""
    return Outcome(
        evidence=pb.Branch.FromString(base64.b64decode(message["evidence"])),
        error=message["error"] and read_error(message["error"]),
        result=decode(message["result"]),
        samples=[Sample(*each) for each in message["samples"]],
        effects=[Effect(*decode(each)) for each in message["effects"]],
        whole=message["whole"],
        prose=message["prose"],
        forks=decode(message["forks"]),
        fields=message["fields"],
        answers=message["answers"],
    )


def write_error(error: BaseException) -> list[str]:
    kind = type(error)
    is_namesake = _OWN_ERRORS.get(kind.__name__, kind) is not kind
    return [f"{kind.__module__}.{kind.__name__}" if is_namesake else kind.__name__, str(error)[:10_000]]


def read_error(written: list[str]) -> BaseException:
    """The client's own errors keep their class. Any other becomes Temporal's, and names its class."""
    name, text = written
    return _OWN_ERRORS[name](text) if name in _OWN_ERRORS else ApplicationError(text, type=name)
