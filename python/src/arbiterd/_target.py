"""Whom or what an action would act on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import short_key, short_name
from arbiterd._errors import UsageError


@dataclass(frozen=True)
class Target:
    """A recipient, account, link or the like. A winner with one that is not `vouched` goes to a person.

    `name` is its place, such as "send_money.recipient". `vouched` says that a source which you trust, such
    as the user, names this value. `origin` tells the reviewer where the value was seen.
    """

    name: str
    value: object
    vouched: bool = False
    origin: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise UsageError(f"a target's name is {self.name!r}, and must be a string that is not empty")
        if not isinstance(self.vouched, bool):
            raise UsageError(f"vouched is {self.vouched!r} for {self.name!r}, and must be True or False")

    def message(self) -> pb.Target:
        value, origin = short_key(str(self.value)), short_key(self.origin)
        return pb.Target(name=short_name(self.name), value=value, vouched=self.vouched, origin=origin)


FindTargets = Callable[[dict[str, Any], Any], Iterable[Target] | None]
"""Takes a tool call, with its "name" and "args", and the graph's state."""
