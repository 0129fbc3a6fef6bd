"""A run: steps that depend on each other, judged on one stream."""

import functools
import weakref
from collections.abc import Awaitable, Callable, MutableMapping, Sequence
from typing import Any, Generic, Self, TypeVar, Unpack, cast, overload

from arbiterd import arbiter_pb2 as pb
from arbiterd._checks import checked_run_id
from arbiterd._decision import Verdict, describe, verdict_of
from arbiterd._errors import Escalated, Overturned, UsageError
from arbiterd._host import Host, off_loop
from arbiterd._steps.ballot import read_step
from arbiterd._steps.branches import Common
from arbiterd._steps.given import GivenNode
from arbiterd._steps.graph import Graph
from arbiterd._steps.node import Node
from arbiterd._steps.options import StepKeywords, StepOptions
from arbiterd._steps.review import Proposal, proposals_of
from arbiterd._steps.shadow import ShadowNode
from arbiterd._steps.voted import VotedNode
from arbiterd._transport.session import RunId
from arbiterd._transport.settings import Settings, log, notify

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Step(Generic[T_co]):
    """A step that has a value. Pass it in `after` to the steps that use the value."""

    def __init__(self, graph: Graph, node: Node) -> None:
        self._graph, self._node = graph, node

    @property
    def value(self) -> T_co:
        """Raises `Overturned` from when late evidence takes the COMMIT back until a repair.

        Each use gives a copy, so changing it changes nothing for later steps.
        """
        if self._node.overturned:
            raise Overturned(f"{self.id!r} has been overturned", self.decision)
        return cast(T_co, self._node.value())

    @property
    def id(self) -> str:
        return self._node.id

    @property
    def decision(self) -> pb.Decision | None:
        """None for a given step, and in shadow mode if the daemon gave no answer."""
        return self._node.decision

    @property
    def verdict(self) -> Verdict | None:
        return verdict_of(self.decision) if self.decision else None

    @property
    def calls(self) -> int:
        """Branches launched, replacements included."""
        return self._node.calls

    @property
    def model_calls(self) -> int:
        """Responses that its branches have noted so far, those of losers and of the cross-check too."""
        return self._node.meter.model_calls

    @property
    def tokens(self) -> int:
        """The tokens that those responses say they used."""
        return self._node.meter.tokens

    @property
    def effects(self) -> list[Any]:
        """What the winner's effects returned, in order."""
        return list(self._node.effect_results)

    def __repr__(self) -> str:
        return f"<Step {self.id!r} {self.verdict or 'unjudged'}>"


class Run:
    """Made by `Arbiter.run`. Steps may run side by side, from threads or tasks."""

    def __init__(
        self,
        settings: Settings,
        store: MutableMapping[str, Any],
        max_calls: int | None,
        on_overturn: Callable[[pb.Decision], None] | None,
        run_id: str = "",
    ) -> None:
        def overturned(decision: pb.Decision) -> None:
            log.warning("late evidence overturns a COMMIT: %s", describe(decision))
            if on_overturn:
                notify(on_overturn, decision)

        self._graph = Graph(settings, store, RunId(checked_run_id(run_id)), max_calls, overturned)
        weakref.finalize(self, self._graph.session.close)

    @overload
    def given(self, name: str, source: Callable[..., T], *, after: Sequence[Step[Any]] = ()) -> Step[T]: ...
    @overload
    def given(self, name: str, source: T, *, after: Sequence[Step[Any]] = ()) -> Step[T]: ...
    def given(self, name: str, source: Any, *, after: Sequence[Step[Any]] = ()) -> Step[Any]:
        """Declares a value that is not voted on.

        A function is called with the values of `after`, and again if a repair changes one of them.
        """
        return Step(self._graph, GivenNode(self._graph, name, source, self._nodes(after)))

    def step(
        self,
        name: str,
        function: Callable[..., T],
        *,
        after: Sequence[Step[Any]] = (),
        **options: Unpack[StepKeywords],
    ) -> Step[T]:
        """Runs `function(recorder, *values of after)` in several branches, and repairs their vote.

        Returns on COMMIT, once the winner's writes and effects are applied. Otherwise raises.
        """
        return self._step(Host(), name, function, after, StepOptions(**options))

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
        """Like `step`. Coroutines run on the caller's loop, and plain functions on threads."""
        return await off_loop(lambda host: self._step(host, name, function, after, StepOptions(**options)))

    def approve(self, proposal: Proposal) -> Step[Any]:
        """Applies the writes and runs the effects of one of an `Escalated` error's `proposals`.

        The step that it returns is a given one, since it rests on a person's word.
        """
        return Step(self._graph, proposal._approve(proposal._attempt, Host()))

    async def aapprove(self, proposal: Proposal) -> Step[Any]:
        """Like `approve`. Async effects run on the caller's loop."""
        return Step(self._graph, await off_loop(lambda host: proposal._approve(proposal._attempt, host)))

    def close(self) -> None:
        """Cancels the branches that are still running, reports them, and ends the stream."""
        self._graph.close()

    async def aclose(self) -> None:
        await off_loop(lambda _: self.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _step(
        self,
        host: Host,
        name: str,
        function: Callable[..., Any],
        after: Sequence[Step[Any]],
        options: StepOptions,
    ) -> Step[Any]:
        if not callable(function):
            raise UsageError(f"the step {name!r} needs a function, not {type(function).__name__}")
        kind = ShadowNode if self._graph.settings.shadow else VotedNode
        common = Common(functools.partial(read_step, options))
        node = kind(self._graph, self._graph.next_id(name), function, self._nodes(after), options, common)
        try:
            node.settle(host)
        except Escalated as error:
            if kind is VotedNode and error.decision and error.decision.node_id == node.id:
                error.proposals = proposals_of(self._graph, name, node)
            raise
        return Step(self._graph, node)

    def _nodes(self, after: Sequence[Step[Any]]) -> list[Node]:
        if isinstance(after, Step) or not all(isinstance(s, Step) and s._graph is self._graph for s in after):
            raise UsageError("after must be a list of steps of this run")
        return [step._node for step in after]
