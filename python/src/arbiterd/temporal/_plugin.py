"""Setting a worker up."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

from temporalio import worker
from temporalio.exceptions import ApplicationError
from temporalio.plugin import SimplePlugin
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

from arbiterd._arbiter import Arbiter
from arbiterd._errors import ArbiterError, UsageError
from arbiterd._transport.settings import Settings
from arbiterd.temporal._activities import Activities
from arbiterd.temporal._driver import ON_DECISION
from arbiterd.temporal._functions import Functions


class Plugin(SimplePlugin):
    """Lets a worker run gated steps. Pass it in `plugins` to Temporal's `Worker` or `Replayer`.

    `functions` are those that steps, drafts, checks, keys and effects name. A lambda, or a tool that only
    reads, needs no entry.
    """

    def __init__(self, arbiter: Arbiter, functions: Iterable[Callable[..., Any]]) -> None:
        settings = arbiter._settings
        if settings.shadow:
            raise UsageError(
                "shadow mode lets a branch act as it goes, which a workflow could not recover from"
            )
        self._functions = Functions(functions)
        own = Activities(settings, self._functions)
        super().__init__(
            "arbiterd",
            activities=[own.branch, own.given, own.effect, own.arbitrate, own.report],
            interceptors=[_Interceptor(settings)],
            workflow_runner=_passing_through,
            workflow_failure_exception_types=[ArbiterError],
        )

    def configure_worker(self, config: worker.WorkerConfig) -> worker.WorkerConfig:
        for each in config.get("workflows", ()):
            self._functions.add_module(each.__module__)
        return super().configure_worker(config)


def _passing_through(runner: worker.WorkflowRunner | None) -> worker.WorkflowRunner:
    """The sandbox would load the client again for each workflow, and gRPC cannot be loaded there."""
    runner = runner or SandboxedWorkflowRunner()
    if not isinstance(runner, SandboxedWorkflowRunner):
        return runner
    return dataclasses.replace(runner, restrictions=runner.restrictions.with_passthrough_modules("arbiterd"))


class _FailForGood(worker.WorkflowInboundInterceptor):
    """A workflow that is retried votes again, until a vote that was refused passes by chance."""

    async def execute_workflow(self, input: worker.ExecuteWorkflowInput) -> Any:
        try:
            return await super().execute_workflow(input)
        except Exception as raised:
            error: Exception | None = ExceptionGroup("", [raised]).subgroup(ArbiterError)
            while isinstance(error, ExceptionGroup):  # A TaskGroup wraps what its tasks raise.
                error = error.exceptions[0]
            if error is None:
                raise
            failure = ApplicationError(str(error), type=type(error).__name__, non_retryable=True)
            raise failure from error.__cause__


@dataclasses.dataclass
class _Interceptor(worker.Interceptor):
    settings: Settings

    def workflow_interceptor_class(
        self, input: worker.WorkflowInterceptorClassInput
    ) -> type[worker.WorkflowInboundInterceptor]:
        input.unsafe_extern_functions[ON_DECISION] = self.settings.report
        return _FailForGood
