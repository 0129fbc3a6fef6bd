"""The entry point."""

from collections.abc import Callable, Collection, Iterable, MutableMapping, Sequence
from concurrent import futures
from typing import Any, Self, Unpack

from arbiterd import arbiter_pb2 as pb
from arbiterd._checks import check_count, check_timeout, listed, one_of
from arbiterd._host import Host, off_loop
from arbiterd._machine.account import Cost
from arbiterd._machine.options import VotingKeywords
from arbiterd._steps.driver import Driver
from arbiterd._steps.run import Run
from arbiterd._target import FindTargets
from arbiterd._transport.channel import TLS
from arbiterd._transport.connection import Connection
from arbiterd._transport.settings import Settings
from arbiterd._votes.ask import AskKeywords, ask
from arbiterd._votes.poll import Vote
from arbiterd._votes.vote import VoteKeywords, vote

_CLOSE_SECONDS = 1
_OPTIONAL_CHECKS = ("EXCESS_MARGIN", "THIN_ANCESTOR", "SHARED_FAULT_DOMAIN")


class Arbiter:
    """A connection to arbiterd, made on first use. Threads and event loops may share one.

    `address` is host:port or unix:PATH. `token` may be a function, which is called for each call to the
    daemon. `timeout` is how long to keep trying for an answer: 30 seconds, or 2 in shadow mode. `shadow`
    reports verdicts and holds nothing back. `on_decision` gets the last decision of each vote and
    step. `max_faults`, `enforce` and `lead` go into the policy.
    """

    def __init__(
        self,
        address: str = "localhost:7470",
        *,
        tls: TLS | bool = False,
        token: str | Callable[[], str] | None = None,
        timeout: float | None = None,
        workflow: str = "",
        max_faults: int | None = None,
        enforce: Collection[str] = (),
        shadow: bool = False,
        on_decision: Callable[[pb.Decision], None] | None = None,
        lead: int | None = None,
    ) -> None:
        if timeout is None:
            timeout = 2 if shadow else 30
        check_timeout(timeout)
        check_count("max_faults", max_faults, least=0)
        check_count("lead", lead)
        checks = [str(check).upper() for check in listed("enforce", enforce)]
        for check in checks:
            one_of("a check in enforce", check, _OPTIONAL_CHECKS)
        codes = [f"FINDING_CODE_{check}" for check in checks]
        policy = pb.Policy(
            max_faults=max_faults, enforce=codes, quorum=pb.Quorum(lead=lead) if lead else None
        )
        connection = Connection(address, TLS() if tls is True else tls or None, token, timeout)
        self._settings = Settings(connection, policy, workflow, shadow, on_decision)

    def vote(self, answers: Iterable[Any], **options: Unpack[VoteKeywords]) -> Vote:
        """Judges samples of one prompt, or branches made by `from_messages`.

        A model's response brings its own sample id. Any other value needs one in `sample_ids`. `extract`
        picks the value out of a response's text. An exception, given or raised, is a failed branch.
        `targets` is a function of the value, or has a list for each answer.
        """
        return vote(self._settings, answers, **options)

    async def avote(self, answers: Iterable[Any], **options: Unpack[VoteKeywords]) -> Vote:
        """Like `vote`, without blocking the event loop."""
        return await off_loop(lambda _: vote(self._settings, answers, **options))

    def ask(self, models: Sequence[Any], prompt: Any, **options: Unpack[AskKeywords]) -> Vote:
        """Asks the models in turn until the vote on their answers is settled, or `max_branches` is reached.

        A model is a LangChain model or chain, or a function of the prompt. One that fails is a failed branch.
        """
        return ask(self._settings, Host(), models, prompt, **options)

    async def aask(self, models: Sequence[Any], prompt: Any, **options: Unpack[AskKeywords]) -> Vote:
        """Like `ask`, without blocking the event loop. Async models run on the caller's loop."""
        return await off_loop(lambda host: ask(self._settings, host, models, prompt, **options))

    def run(
        self,
        *,
        store: MutableMapping[str, Any] | None = None,
        max_calls: int | None = None,
        on_overturn: Callable[[pb.Decision], None] | None = None,
        run_id: str = "",
    ) -> Run:
        """Starts a run of steps, for use with `with` or `async with`.

        Branches reach `store` through their recorders. `max_calls` bounds the branches of all steps
        together. `on_overturn` gets each decision that takes back an earlier COMMIT. `run_id` names the
        run in the daemon's logs and traces, and is part of each effect's idempotency key.
        """
        return Run(Driver(self._settings, run_id, store=store, max_calls=max_calls, on_overturn=on_overturn))

    def voted(
        self,
        node: Any,
        *,
        tools: Collection[Any] = (),
        targets: FindTargets | None = None,
        on_cost: Callable[[Cost], None] | None = None,
        **options: Unpack[VotingKeywords],
    ) -> Any:
        """Turns a LangGraph node into one that runs in several branches, and updates the state on COMMIT.

        `tools` only read, and every branch calls them. Any other tool stops the node before it runs.
        `targets(call, state)` says whom each tool call would act on. `on_cost` is told what each turn spent.
        """
        from arbiterd.langgraph._nodes import voted
        from arbiterd.langgraph._options import NodeOptions

        return voted(self._settings, node, NodeOptions(tools, targets, on_cost, options))

    def middleware(
        self,
        *,
        targets: FindTargets | None = None,
        on_cost: Callable[[Cost], None] | None = None,
        **options: Unpack[VotingKeywords],
    ) -> Any:
        """Middleware for LangChain's `create_agent`. It votes on the tool calls of each turn."""
        from arbiterd.langgraph._middleware import VoteOnToolCalls
        from arbiterd.langgraph._options import NodeOptions

        return VoteOnToolCalls(self._settings, NodeOptions((), targets, on_cost, options))

    def given(self, node: Any) -> Any:
        """Marks a LangGraph node as a step of the path that runs once, with no vote."""
        from arbiterd.langgraph._nodes import given

        return given(node)

    def close(self) -> None:
        """Gives cancelled branches a moment to end and to report their cost, and then disconnects."""
        futures.wait(list(self._settings.stragglers), _CLOSE_SECONDS)
        self._settings.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await off_loop(lambda _: self.close())
