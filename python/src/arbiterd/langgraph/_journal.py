"""How far a voted node has got, so that a resume or a retry goes on from there.

LangGraph starts a node over when it resumes. The record is therefore written to the graph's checkpointer,
under a namespace of its own, before the first effect and after each one.
"""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.checkpoint.base import CheckpointMetadata, CheckpointTuple, empty_checkpoint

from arbiterd._canonical import digest
from arbiterd._host import Host
from arbiterd._transport.settings import log
from arbiterd.langgraph import _pregel
from arbiterd.langgraph._plan import Plan
from arbiterd.langgraph._trail import superstep, task_of, trail_of

_CHANNEL = "arbiterd"
_EDITS = ("update", "fork")
_TASK_ID = re.compile(r":[^|]*")


class Finished(NamedTuple):
    key: str
    name: str
    result: Any


@dataclass
class Record:
    tasks: list[str]
    """The node's task, after those of the graphs around it."""
    steps: list[int]
    """The step of each."""
    question: dict[str, Any] | None = None
    """The value of the interrupt, while a person is to answer."""
    proposals: list[Plan | None] = field(default_factory=list)
    plan: Plan | None = None
    begun: bool = False
    """Whether the plan's changes from before its effects have been applied."""
    finished: list[Finished] = field(default_factory=list)
    answers: int = 0
    """Answers to interrupts that went to the review and to finished effects."""
    complete: bool = False


class Journal:
    def __init__(
        self, config: RunnableConfig, ordinal: object, tools: dict[str, BaseTool], host: Host
    ) -> None:
        self._saver, self._tools, self._host = _pregel.checkpointer(config), tools, host
        self._thread = config["configurable"].get("thread_id")
        self._tasks = tasks = list(_pregel.enclosing_tasks(config))[::-1]
        self._memory = trail_of(tasks[0]).records
        self.record = Record([task_of(each) for each in tasks], [superstep(each) for each in tasks])
        # The place is the node's, not the task's, as update_state makes a new task of an unfinished one.
        paths = [each["metadata"]["langgraph_path"] for each in tasks]
        self._namespace = f"|arbiterd:{digest(repr((_TASK_ID.sub('', task_of(config)), paths, ordinal)))}"
        self._version: Any = None

        self.kept = False
        """Whether this task has a record."""
        remembered = self._memory.get(self._namespace)
        if remembered and remembered.tasks[-1] == self.record.tasks[-1]:
            self.record, self.kept = remembered, True
        elif not remembered and (latest := self._latest()):
            self._take_up(latest.checkpoint["channel_values"][_CHANNEL])

    def save(self) -> None:
        record = self._memory[self._namespace] = self.record
        self.kept = True
        if self._saver is None:
            return
        saved = vars(record) | {
            "plan": self._dump_plan(record.plan),
            "proposals": [self._dump_plan(each) for each in record.proposals],
            "finished": [[key, name, self._dump_result(result)] for key, name, result in record.finished],
        }
        self._version = self._version or self._latest_version()
        self._version = self._saver.get_next_version(self._version, None)
        checkpoint = empty_checkpoint()
        checkpoint["channel_values"] = {_CHANNEL: saved}
        checkpoint["channel_versions"] = versions = {_CHANNEL: self._version}
        metadata: CheckpointMetadata = {"source": "update", "step": record.steps[-1], "parents": {}}
        put = self._saver.aput if self._host.loop else self._saver.put
        self._host.resolve(put(self._at(self._namespace), checkpoint, metadata, versions))

    def _take_up(self, saved: dict[str, Any]) -> None:
        record = self.record
        same_task = saved["tasks"][-1] == record.tasks[-1]
        # The outermost graph that has made a new task. A subgraph inside it has started over.
        depth = next((n for n, task in enumerate(record.tasks) if task != saved["tasks"][n]), -1)
        started_over = not same_task and depth < len(record.tasks) - 1
        if not same_task and self._moved_on(self._tasks[depth], saved["steps"][depth]):
            return
        self.kept = True
        record.finished = [Finished(key, name, self._read(result)) for key, name, result in saved["finished"]]
        if not started_over:
            record.question = saved["question"]
            record.proposals = [self._read_plan(each) for each in saved["proposals"]]
        # In a new task the state has been edited. The plan may no longer hold, but what has happened does.
        if same_task:
            record.plan, record.answers = self._read_plan(saved["plan"]), saved["answers"]
            record.begun, record.complete = saved["begun"], saved["complete"]

    def _latest(self) -> CheckpointTuple | None:
        if self._saver is None:
            return None
        get = self._saver.aget_tuple if self._host.loop else self._saver.get_tuple
        latest: CheckpointTuple | None = self._host.resolve(get(self._at(self._namespace)))
        return latest

    def _latest_version(self) -> Any:
        latest = self._latest()
        return latest and latest.checkpoint["channel_versions"][_CHANNEL]

    def _moved_on(self, task: RunnableConfig, step: int) -> bool:
        """Whether a task's graph has taken new input, or run a step, since an earlier task at this step."""
        # This invocation's own checkpoints may not have been written yet.
        if (saver := self._saver) is None or _pregel.checkpoint_source(task) not in _EDITS:
            return True
        where = self._at(task_of(task).rpartition("|")[0])
        # Each edit is one step, so the checkpoints since the record are among this many of the newest.
        limit = max(superstep(task) - step, 0) + 1

        async def listed() -> list[CheckpointTuple]:
            return [each async for each in saver.alist(where, limit=limit)]

        newest = self._host.resolve(listed()) if self._host.loop else list(saver.list(where, limit=limit))
        return any(each.metadata["step"] >= step and each.metadata["source"] not in _EDITS for each in newest)

    def _at(self, namespace: str) -> RunnableConfig:
        return {"configurable": {"thread_id": self._thread, "checkpoint_ns": namespace}}

    def _dump_plan(self, plan: Plan | None) -> list[Any] | None:
        return None if plan is None else self._dump(plan.saved())

    def _dump_result(self, result: Any) -> list[Any] | None:
        text = (
            result.model_copy(update={"artifact": None}) if isinstance(result, ToolMessage) else str(result)
        )
        return self._dump(result) or self._dump(text)

    def _dump(self, value: Any) -> list[Any] | None:
        """None for what the checkpointer cannot keep. The rest of the record must be kept all the same."""
        assert self._saver is not None
        try:
            return list(self._saver.serde.dumps_typed(value))
        except (TypeError, ValueError) as error:
            log.warning("part of a voted node's work cannot be checkpointed: %s", error)
            return None

    def _read_plan(self, dumped: list[Any] | None) -> Plan | None:
        return None if dumped is None else Plan.restored(self._read(dumped), self._tools)

    def _read(self, dumped: list[Any]) -> Any:
        assert self._saver is not None
        return self._saver.serde.loads_typed((dumped[0], dumped[1]))
