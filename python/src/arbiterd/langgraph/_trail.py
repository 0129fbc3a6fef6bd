"""The steps that one invocation of a graph has taken, which are the path of the next."""

import threading
from collections import Counter
from typing import Any

from langchain_core.runnables import RunnableConfig

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import short_name
from arbiterd._node import Node
from arbiterd._session import RunId
from arbiterd.langgraph import _pregel


class Trail:
    """It keeps the last turn of each node. Any of them may have written the state that a later one reads."""

    def __init__(self) -> None:
        self.records: dict[str, Any] = {}
        """The journal's records, for a node that is retried within this invocation."""
        self.gates_passed: Counter[object] = Counter()
        """For each attempt at a task. A node may call several voted Runnables in turn."""
        self._lock = threading.Lock()
        self._turns: Counter[str] = Counter()
        self._last: dict[str, tuple[int, Node]] = {}

    def next_id(self, config: RunnableConfig) -> str:
        name = _name(config)
        with self._lock:
            self._turns[name] += 1
            return name if self._turns[name] == 1 else f"{name}#{self._turns[name]}"

    def before(self, config: RunnableConfig) -> list[Node]:
        with self._lock:
            return [node for step, node in self._last.values() if step != superstep(config)]

    def add(self, config: RunnableConfig, message: pb.Node) -> None:
        with self._lock:
            self._last[_name(config)] = superstep(config), final_node(message)


def trail_of(config: RunnableConfig) -> Trail:
    # Kept on the invocation, so that it ends with it.
    trail: Trail = vars(_pregel.invocation(config)).setdefault("arbiterd_trail", Trail())
    return trail


def run_id(config: RunnableConfig) -> RunId:
    """The caller's name for the run, or else LangChain's id of the invocation, which traces also show."""
    if named := config["configurable"].get("arbiter_run_id"):
        return RunId(short_name(str(named)))
    found = config["configurable"].get("run_id") or getattr(_pregel.invocation(config).manager, "run_id", "")
    return RunId(short_name(str(found)), named=False)


def final_node(message: pb.Node) -> Node:
    node = Node(message.id, ())
    node.final, node.ballot = message, message.given.value or message.summary.value
    return node


def superstep(config: RunnableConfig) -> int:
    return int(config["metadata"]["langgraph_step"])


def _name(config: RunnableConfig) -> str:
    return short_name(config["metadata"]["langgraph_node"])
