"""Handing an ESCALATE to a person, as a LangGraph interrupt.

LangGraph starts a node over when it resumes, and hands out the answers to its interrupts by position. So the
question and its proposals are kept in the graph's checkpointer, under a namespace of their own.
"""

from collections.abc import Mapping
from typing import Any

from google.protobuf.json_format import MessageToDict
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointMetadata, empty_checkpoint
from langgraph.store.base import PutOp
from langgraph.types import interrupt

from arbiterd._canonical import digest
from arbiterd._errors import Escalated
from arbiterd._host import Host
from arbiterd._transport.connection import log
from arbiterd.langgraph import _pregel
from arbiterd.langgraph._branch import Outcome

_CHANNEL = "arbiterd_review_1"  # The number is the version of the format.
_HOW = (
    'Resume with {"approve": N} to carry out proposals[N], with "retry" to vote again, '
    'or with {"update": ...} to give the update yourself.'
)


class Review:
    """The review of one vote. `place` tells that vote from every other in the thread."""

    def __init__(self, config: RunnableConfig, host: Host, place: object) -> None:
        self._saver: Any = _pregel.checkpointer(config)
        self._host = host
        thread, namespace = config["configurable"].get("thread_id"), f"|arbiterd:{digest(repr(place))}"
        self._at: RunnableConfig = {"configurable": {"thread_id": thread, "checkpoint_ns": namespace}}
        self._record = self._load()

    @property
    def asked(self) -> bool:
        return bool(self._record)

    def ask(self, node_id: str, error: Escalated, proposals: Mapping[str, Outcome]) -> None:
        """Always raises the interrupt."""
        question = {
            "node": node_id,
            "message": str(error),
            "decision": error.decision and MessageToDict(error.decision, preserving_proto_field_name=True),
            "proposals": list(proposals),
            "resume": _HOW,
        }
        stale = 0
        try:
            while True:
                # An answer that is already there was given to another question, and must approve nothing.
                interrupt(question)
                stale += 1
        finally:
            if self._saver is not None:
                dumped = [self._dump(each) for each in proposals.values()]
                self._save({"question": question, "proposals": dumped, "stale": stale})

    def answer(self) -> Outcome | None:
        """What the reviewer chose, or None for another vote. Until there is an answer it interrupts."""
        question = self._record["question"]
        for _ in range(self._record["stale"]):
            interrupt(question)
        while True:
            answer = interrupt(question)
            if isinstance(answer, dict) and answer.keys() == {"update"}:
                return Outcome(answer["update"])
            if isinstance(answer, str) and answer.strip().lower() == "retry":
                return None
            index = _approved(answer, question["proposals"])
            if index is not None and (dumped := self._record["proposals"][index]):
                update, writes, chunks = self._saver.serde.loads_typed(tuple(dumped))
                return Outcome(update, [PutOp(tuple(path), *rest) for path, *rest in writes], chunks)
            fault = "is not an answer" if index is None else "names a proposal that could not be checkpointed"
            question = question | {"message": f"{answer!r} {fault}."}

    def _load(self) -> dict[str, Any]:
        if self._saver is None:
            return {}
        get = self._saver.aget_tuple if self._host.loop else self._saver.get_tuple
        saved = self._host.resolve(get(self._at))
        return dict(saved.checkpoint["channel_values"][_CHANNEL]) if saved else {}

    def _save(self, record: dict[str, Any]) -> None:
        checkpoint = empty_checkpoint()
        checkpoint["channel_values"] = {_CHANNEL: record}
        checkpoint["channel_versions"] = versions = {_CHANNEL: self._saver.get_next_version(None, None)}
        metadata: CheckpointMetadata = {"source": "update", "step": 0, "parents": {}}
        put = self._saver.aput if self._host.loop else self._saver.put
        self._host.resolve(put(self._at, checkpoint, metadata, versions))

    def _dump(self, outcome: Outcome) -> list[Any] | None:
        """None for what the checkpointer cannot keep. A context belongs to one invocation."""
        try:
            return list(
                self._saver.serde.dumps_typed([outcome.update, [*map(list, outcome.writes)], outcome.chunks])
            )
        except (TypeError, ValueError) as error:
            log.warning("a proposal cannot be checkpointed: %s", error)
            return None


def _approved(answer: object, proposals: list[str]) -> int | None:
    choice = answer["approve"] if isinstance(answer, dict) and answer.keys() == {"approve"} else None
    # True is an int, and would approve the second proposal.
    return choice if type(choice) is int and 0 <= choice < len(proposals) else None
