"""The steps that one invocation of a graph has taken, which are the path of the next."""

import threading
import weakref
from collections import Counter

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_stream_writer

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import short_name
from arbiterd._node import Node


class Trail:
    """It keeps the last turn of each node. Any of them may have written the state that a later one reads."""

    def __init__(self) -> None:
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
            return [node for step, node in self._last.values() if step != _superstep(config)]

    def add(self, config: RunnableConfig, message: pb.Node) -> None:
        with self._lock:
            self._last[_name(config)] = _superstep(config), final_node(message)


_trails: weakref.WeakKeyDictionary[object, Trail] = weakref.WeakKeyDictionary()


def this_trail() -> Trail:
    # LangGraph names no invocation, but it makes one stream writer for each.
    return _trails.setdefault(get_stream_writer(), Trail())


def final_node(message: pb.Node) -> Node:
    node = Node(message.id, ())
    node.final, node.ballot = message, message.given.value or message.summary.value
    return node


def _name(config: RunnableConfig) -> str:
    return short_name(config["metadata"]["langgraph_node"])


def _superstep(config: RunnableConfig) -> int:
    return int(config["metadata"]["langgraph_step"])
