"""The steps that one invocation of a graph has taken, which are the path of the next."""

import contextlib
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from langchain_core.runnables import RunnableConfig

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import short_name
from arbiterd._steps.node import Node
from arbiterd._transport.session import RunId
from arbiterd.langgraph import _pregel


class Passes:
    """Numbers the calls that a node makes of voted Runnables, so that each has a record of its own."""

    def __init__(self) -> None:
        self._calls: list[object] = []
        self._next = 0
        self._broke_off = False

    @contextlib.contextmanager
    def numbered(self, call: object) -> Iterator[int]:
        """After a failure, a call that was made before is a retry from there. Any other is a new call."""
        if self._broke_off and call in self._calls:
            self._next = self._calls.index(call)
        number = self._next
        self._calls[number : number + 1] = [call]
        self._next, self._broke_off = number + 1, True
        yield number
        self._broke_off = False


class Trail:
    """It keeps the last turn of each node. Any of them may have written the state that a later one reads."""

    def __init__(self) -> None:
        self.records: dict[str, Any] = {}
        """The journal's records, for a node that is retried within this invocation."""
        self.passes: defaultdict[object, Passes] = defaultdict(Passes)
        """For each attempt at a task."""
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


def task_of(config: RunnableConfig) -> str:
    return str(config["metadata"]["langgraph_checkpoint_ns"])


def superstep(config: RunnableConfig) -> int:
    return int(config["metadata"]["langgraph_step"])


def _name(config: RunnableConfig) -> str:
    return short_name(config["metadata"]["langgraph_node"])
