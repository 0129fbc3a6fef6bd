"""A draft whose text leaves the graph: one text is written, and a vote of checks accepts or rejects it."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

from arbiterd._errors import BudgetExhausted
from arbiterd._machine.branch import Task
from arbiterd._machine.commands import Computed, Program
from arbiterd._machine.draft import Draft, supply, supply_live
from arbiterd._machine.given import Given
from arbiterd._machine.machine import Machine
from arbiterd._machine.node import Node
from arbiterd._machine.shadow import Shadowed
from arbiterd._machine.voted import Voted


def checked(machine: Machine, node_id: str, after: Sequence[Node], task: Task, check: Any) -> Program[Node]:
    """Returns the text that was accepted, as a node that rests on the vote of its checks."""
    options = task.options
    writing = dataclasses.replace(options, replicas=None, lead=None, quorum=None, max_faults=None)
    writer = Draft(machine, f"{node_id}#text", after, dataclasses.replace(task, options=writing))
    checking = Task(check, dataclasses.replace(options, max_calls=None), "check", task.scope)
    accepted = Given(machine, node_id, (), None)
    writer.account.whole = accepted.account
    rejected: set[str] = set()
    # Each text is written in a new lane, since the drafts above may be why the last one was rejected.
    for lane in itertools.count():
        if lane and not writer.calls_left():
            message = f"the check of {node_id!r} has rejected {lane} texts, and its budget allows no more"
            raise BudgetExhausted(message, accepted.decision)
        yield from supply_live([writer]) if machine.shadow else supply([writer], [lane])
        written = writer.lanes[lane]
        if written.ballot in rejected:
            continue  # Checking one text again and again would let it pass by chance.
        text = Given(machine, f"{writer.id}{lane + 1}", (), None)
        text.hold(Computed(written.outcome.result, written.ballot or written.id))
        kind = Shadowed if machine.shadow else Voted
        vote = kind(machine, f"{node_id}#check{lane + 1}", [text, *after], checking)
        vote.account.whole = accepted.account
        yield from vote.settle()
        accepted.decision = vote.decision
        if vote.result is True or machine.shadow:
            accepted.dependencies, accepted.depth = [vote], vote.depth + 1
            accepted.hold(Computed(text.result, text.ballot))
            machine.retire(accepted.fold)
            break
        rejected.add(written.ballot)
    return accepted
