"""Talking to a daemon that is older than this client, and refuses the fields that it does not know."""

import copy
from typing import TypeVar

from arbiterd import arbiter_pb2 as pb
from arbiterd._errors import Refused

Request = TypeVar("Request", pb.ArbitrateRequest, pb.ArbitrateStreamRequest)


def is_older_daemon(error: Refused) -> bool:
    return "the daemon may be older than the client" in str(error)


def upgrade_needed(error: Refused) -> Refused:
    return Refused(f"this needs a newer arbiterd, so upgrade the daemon: {error}")


class Downgrade:
    """Leaves out what the client adds of its own accord, and never what its caller asked for."""

    def __init__(self) -> None:
        self._groups: dict[str, str] = {}

    def apply(self, request: Request) -> Request:
        request = copy.deepcopy(request)
        for node in request.nodes:
            node.ClearField("max_branches")
            if node.HasField("given"):
                node.given.ClearField("replaced")
            if node.HasField("summary"):
                node.summary.ClearField("runner_up")
                node.summary.ClearField("earlier_branches")
        for branch in request.branches:
            branch.ClearField("tokens")
            branch.ClearField("model_calls")
            self._keep_one_id(branch)
        return request

    def _keep_one_id(self, branch: pb.Branch) -> None:
        """Branches that share any id get the same one. A branch that joins two groups cannot."""
        ids = [each for each in (branch.sample_id, *branch.sample_ids) if each]
        groups = {self._groups[each] for each in ids if each in self._groups}
        if ids and len(groups) < 2:
            branch.sample_id = groups.pop() if groups else ids[0]
            branch.ClearField("sample_ids")
            self._groups.update(dict.fromkeys(ids, branch.sample_id))
