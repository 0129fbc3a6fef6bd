"""The steps of a run as its caller sees them, whatever drives the machine."""

import abc
import dataclasses
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic, Self, TypeVar, Unpack, cast, overload

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import private_copy
from arbiterd._checks import check_function
from arbiterd._decision import Verdict, verdict_of
from arbiterd._errors import Escalated, Overturned, UsageError
from arbiterd._machine.branch import Task
from arbiterd._machine.checked import checked
from arbiterd._machine.commands import Program
from arbiterd._machine.draft import Draft
from arbiterd._machine.given import Given
from arbiterd._machine.machine import Machine
from arbiterd._machine.node import Node
from arbiterd._machine.options import DraftKeywords, StepKeywords, StepOptions
from arbiterd._machine.review import Proposal, Reviews
from arbiterd._machine.shadow import Shadowed
from arbiterd._machine.voted import Voted

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Step(Generic[T_co]):
    """A step or a draft. Pass it in `after` to the steps that use its value."""

    def __init__(self, node: Node) -> None:
        self._node = node

    @property
    def value(self) -> T_co:
        """Raises `Overturned` from when late evidence takes the COMMIT back until a repair.

        Each use gives a copy, so changing it changes nothing for later steps. A draft has a value only if it
        has a check.
        """
        node = self._node
        if node.unreadable:
            raise UsageError(node.unreadable)
        if node.overturned:
            raise Overturned(f"{self.id!r} has been overturned", self.decision)
        return cast(T_co, node.result if node.machine.shadow else private_copy(node.result))

    @property
    def id(self) -> str:
        return self._node.id

    @property
    def decision(self) -> pb.Decision | None:
        """None for a given step or an unchecked draft, and in shadow mode if the daemon gave no answer."""
        return self._node.decision

    @property
    def verdict(self) -> Verdict | None:
        return verdict_of(self.decision) if self.decision else None

    @property
    def calls(self) -> int:
        """Branches launched, with replacements and checks."""
        return self._node.account.calls

    @property
    def model_calls(self) -> int:
        """The responses that those branches noted. One that was stopped before it noted any counts as one."""
        return self._node.account.model_calls

    @property
    def tokens(self) -> int:
        """The tokens that those responses say they used."""
        return self._node.account.tokens

    @property
    def effects(self) -> list[Any]:
        """What the winner's effects returned, in order."""
        return list(self._node.effect_results)

    def __repr__(self) -> str:
        return f"<Step {self.id!r} {self.verdict or 'unjudged'}>"


class Steps(abc.ABC):
    """The base of a run. A subclass drives the machine's programs."""

    def __init__(self, machine: Machine) -> None:
        self._machine, self._reviews = machine, Reviews()

    @abc.abstractmethod
    def _drive(self, program: Program[T]) -> T:
        """Runs a program for a caller that does not await. A driver that cannot block refuses to wait."""

    @abc.abstractmethod
    async def _adrive(self, program: Program[T]) -> T: ...

    def _scope(self) -> Any:
        """What the branches of one new step share."""
        return None

    @overload
    def given(self, name: str, source: Callable[..., T], *, after: Sequence[Step[Any]] = ()) -> Step[T]: ...
    @overload
    def given(self, name: str, source: T, *, after: Sequence[Step[Any]] = ()) -> Step[T]: ...
    def given(self, name: str, source: Any, *, after: Sequence[Step[Any]] = ()) -> Step[Any]:
        """Declares a value that no model wrote, such as the user's input. It is trusted with no vote.

        A function is called with the values of `after`, and again if a repair changes one of them.
        """
        return self._drive(self._given(self._machine.next_id(name), source, after))

    def draft(
        self,
        name: str,
        function: Callable[..., Any],
        *,
        after: Sequence[Step[Any]] = (),
        check: Callable[..., Any] | None = None,
        **options: Unpack[DraftKeywords],
    ) -> Step[Any]:
        """Declares free text, such as a summary. It is written when a later voter needs it, once for each.

        With `check` it is written now, until a vote of `check(recorder, text, *values of after)` accepts one.
        """
        return self._drive(self._draft(self._machine.next_id(name), function, after, check, options))

    async def adraft(
        self,
        name: str,
        function: Callable[..., Any],
        *,
        after: Sequence[Step[Any]] = (),
        check: Callable[..., Any] | None = None,
        **options: Unpack[DraftKeywords],
    ) -> Step[Any]:
        """Like `draft`, without blocking the event loop while a check runs."""
        return await self._adrive(self._draft(self._machine.next_id(name), function, after, check, options))

    @overload
    async def astep(
        self,
        name: str,
        function: Callable[..., Awaitable[T]],
        *,
        after: Sequence[Step[Any]] = (),
        **options: Unpack[StepKeywords],
    ) -> Step[T]: ...
    @overload
    async def astep(
        self,
        name: str,
        function: Callable[..., T],
        *,
        after: Sequence[Step[Any]] = (),
        **options: Unpack[StepKeywords],
    ) -> Step[T]: ...
    async def astep(
        self,
        name: str,
        function: Callable[..., Any],
        *,
        after: Sequence[Step[Any]] = (),
        **options: Unpack[StepKeywords],
    ) -> Step[Any]:
        """Runs `function(recorder, *values of after)` in several branches, and repairs their vote.

        Returns on COMMIT, once the winner's writes and effects are applied. Otherwise raises.
        """
        return await self._adrive(self._step(self._machine.next_id(name), function, after, options))

    async def aapprove(self, proposal: Proposal) -> Step[Any]:
        """Applies the writes and runs the effects of one of an `Escalated` error's `proposals`."""
        return Step(await self._adrive(self._reviews.approve(proposal)))

    async def aclose(self) -> None:
        """Cancels the branches that are still running."""
        await self._adrive(self._machine.close())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _given(self, node_id: str, source: Any, after: Sequence[Step[Any]]) -> Program[Step[Any]]:
        node = Given(self._machine, node_id, self._nodes(after), source)
        yield from node.settle()
        return Step(node)

    def _draft(
        self, node_id: str, function: Any, after: Sequence[Step[Any]], check: Any, keywords: DraftKeywords
    ) -> Program[Step[Any]]:
        check_function("check", check)
        known = DraftKeywords.__optional_keys__ - (set() if check else {"replicas", "lead", "quorum"})
        if unknown := keywords.keys() - known:
            raise UsageError(f"the draft {node_id!r} is not voted on, and has no option {min(unknown)!r}")
        task = dataclasses.replace(self._task(node_id, function, StepOptions(**keywords)), kind="draft")
        if check is None:
            return Step(Draft(self._machine, node_id, self._nodes(after), task))
        return Step((yield from checked(self._machine, node_id, self._nodes(after), task, check)))

    def _step(
        self, node_id: str, function: Any, after: Sequence[Step[Any]], keywords: StepKeywords
    ) -> Program[Step[Any]]:
        options, kind = StepOptions(**keywords), Voted
        if options.max_calls and options.max_calls < (replicas := options.replicas or 3):
            raise UsageError(f"max_calls is {options.max_calls}, which is less than {replicas} replicas")
        if self._machine.shadow:
            # Only the program itself may write.
            options, kind = dataclasses.replace(options, shared=()), Shadowed
        node = kind(self._machine, node_id, self._nodes(after), self._task(node_id, function, options))
        try:
            yield from node.settle()
        except Escalated as error:
            if kind is Voted and error.decision and error.decision is node.decision and _is_at_fault(node):
                error.proposals = self._reviews.open(node)
            raise
        return Step(node)

    def _task(self, node_id: str, function: Any, options: StepOptions) -> Task:
        if not callable(function):
            raise UsageError(f"the step {node_id!r} needs a function, not {type(function).__name__}")
        return Task(function, options, scope=self._scope())

    def _nodes(self, after: Sequence[Step[Any]]) -> list[Node]:
        steps = [None] if isinstance(after, Step) else list(after)
        nodes = [s._node for s in steps if isinstance(s, Step) and s._node.machine is self._machine]
        if len(nodes) < len(steps):
            raise UsageError("after must be a list of steps of this run")
        return nodes


def _is_at_fault(node: Node) -> bool:
    """A person cannot mend an earlier step by choosing among this one's proposals."""
    findings = node.decision.findings if node.decision else ()
    return all(each.node_id == node.id for each in findings if each.effect == pb.EFFECT_ESCALATE)
