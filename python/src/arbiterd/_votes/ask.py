"""`ask`: a step whose branches call the models in turn."""

import dataclasses
import sys
import uuid
from collections.abc import Callable, Iterable
from typing import Any

from arbiterd._canonical import private_copy
from arbiterd._checks import check_count, check_function
from arbiterd._errors import UsageError
from arbiterd._host import Host
from arbiterd._machine.branch import Task
from arbiterd._machine.commands import Program
from arbiterd._machine.options import StepOptions
from arbiterd._replies.reply import Reply, read_replies, read_reply
from arbiterd._replies.values import Match
from arbiterd._steps.driver import Driver
from arbiterd._steps.given import overhearing
from arbiterd._steps.recorder import Recorder
from arbiterd._steps.trace import Trace
from arbiterd._steps.work import Scope
from arbiterd._transport.settings import Settings
from arbiterd._votes.poll import Answer, Poll, PollKeywords, TargetsOf, Vote, answer, read_answer


class AskKeywords(PollKeywords, total=False):
    max_branches: int | None
    targets: TargetsOf | None
    timeout: float | None


def ask(
    settings: Settings,
    host: Host,
    models: Any,
    prompt: Any,
    *,
    extract: Callable[[Any], Any] | None = None,
    lead: int | None = None,
    max_branches: int | None = None,
    match: Match | None = None,
    targets: TargetsOf | None = None,
    timeout: float | None = 300,
    run_id: str = "",
) -> Vote:
    check_count("max_branches", max_branches)
    check_function("extract", extract)
    check_function("targets", targets)
    # One replica means the fewest that the daemon needs.
    options = StepOptions(replicas=1, lead=lead, max_calls=max_branches, match=match, timeout=timeout)
    if max_branches and lead and max_branches < lead:
        raise UsageError(f"max_branches is {max_branches}, which is too few for a lead of {lead}")
    models, prompt = _checked(models), private_copy(prompt)

    def branch(recorder: Recorder) -> Answer:
        trace = recorder._trace
        said, replies = _sample(models[recorder.index % len(models)], private_copy(prompt), host, trace)
        return answer(trace, said, replies, extract, targets)

    driver = Driver(settings, run_id)
    poll = Poll(driver.machine, "ask", (), Task(branch, options, scope=Scope(read=read_answer)))
    return driver.drive(poll.take(_one_round(poll) if settings.shadow else poll.elect()), host)


def _one_round(poll: Poll) -> Program[None]:
    """Shadow mode needs an answer even if no daemon says how many samples to draw."""
    unheard = None
    try:
        yield from poll.plan()
    except Exception as error:
        unheard, poll.budget.limit = error, poll.options.max_calls or 3
    yield from poll.launch(min(poll.fewest_seats or 3, poll.budget.limit))
    yield from poll.join()
    poll.raise_mistake()
    if unheard:
        raise unheard
    yield from poll.judge()


def _sample(model: Any, prompt: Any, host: Host, trace: Trace) -> tuple[Any, list[Reply]]:
    """What a model said or raised, and the replies behind that."""
    heard: list[Any] = []
    if "langchain_core" in sys.modules:
        from arbiterd._replies.langchain import without_cache

        model = without_cache(model)
    call = (host.loop and getattr(model, "ainvoke", None)) or getattr(model, "invoke", model)
    try:
        result = overhearing(heard, lambda: host.resolve(call(prompt), trace.stop))
    except Exception as error:
        result = error
    replies = [reply for response in heard for reply in read_replies(response)[:1]]
    if (own := read_reply(result)) and (not replies or own.id not in ("", *(r.id for r in replies))):
        replies.append(own)
    replies = replies or [Reply(text=result if isinstance(result, str) else "")]
    trace.charge(len(replies), 0)
    # This call was made here, so a reply that brought no id is known to be a sample of its own.
    named = [dataclasses.replace(reply, id=reply.id or uuid.uuid4().hex) for reply in replies]
    return own.answer if own else result, named


def _is_model(model: object) -> bool:
    return callable(getattr(model, "invoke", model))


def _checked(models: Any) -> list[Any]:
    found = list(models) if isinstance(models, Iterable) and not _is_model(models) else [models]
    if not found:
        raise UsageError("models is empty")
    for index, model in enumerate(found):
        if not _is_model(model):
            kind = type(model).__name__
            raise UsageError(f"models[{index}] is a {kind}, and must be a LangChain model or a function")
    return found
