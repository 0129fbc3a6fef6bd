"""Carrying out a plan, from wherever an earlier attempt stopped."""

from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from arbiterd._errors import UsageError
from arbiterd._host import Host
from arbiterd._steps.effects import reporting_failure
from arbiterd.langgraph._journal import Finished, Journal
from arbiterd.langgraph._plan import Planned
from arbiterd.langgraph._pregel import Answers
from arbiterd.langgraph._updates import with_results


def carry_out(node_id: str, journal: Journal, answers: Answers, host: Host) -> Any:
    """Returns the update, with the results of the effects in it."""
    record, plan = journal.record, journal.record.plan
    assert plan is not None
    results = _already_finished(node_id, plan.effects, record.finished)
    if not record.begun:
        plan.before.apply(lambda value: value)
        record.begun = True
        if plan.effects and (plan.before.writes or plan.before.chunks):
            journal.save()
    for planned in plan.effects:
        if planned.placeholder in results:
            continue
        host.abandoned.check()
        name = planned.request.tool.name
        with reporting_failure(node_id, name, len(results), len(plan.effects), passing=(GraphBubbleUp,)):
            result = results[planned.placeholder] = host.resolve(planned.request.run(bool(host.loop)))
        record.finished.append(Finished(planned.key, name, result))
        record.answers = answers.used
        journal.save()
    if any(isinstance(result, Command) for result in results.values()):
        raise UsageError(
            f"an effect of {node_id!r} ran and returned a Command, which a voted node cannot apply"
        )
    if not record.complete:
        plan.after.apply(lambda value: with_results(value, results))
        record.complete = True
        if journal.kept:
            journal.save()
    return with_results(plan.update, results)


def _already_finished(node_id: str, effects: list[Planned], finished: list[Finished]) -> dict[str, Any]:
    """Results by placeholder. The plan may be of a later vote than the effects that have finished."""
    results: dict[str, Any] = {}
    unmatched = list(finished)
    for planned in effects:
        index = next((index for index, each in enumerate(unmatched) if each.key == planned.key), None)
        if index is not None:
            result = unmatched.pop(index).result
            if isinstance(result, ToolMessage):
                result = result.model_copy(update={"tool_call_id": planned.request.call_id})
            results[planned.placeholder] = result
    to_run = {each.request.tool.name for each in effects if each.placeholder not in results}
    for each in unmatched:
        if each.name in to_run:
            raise UsageError(
                f"{node_id!r} has already run {each.key}, and a new vote asks for {each.name} with other "
                "arguments. If that is meant as a second action, give the thread new input."
            )
    return results
