import asyncio

from conformance import UNLIMITED, compare, play

from arbiterd import Arbiter
from support import conformance_cases


@conformance_cases("steps", "drafts")
def test_steps(daemon, start, case):
    daemon, store = start(*case["daemon"]) if "daemon" in case else daemon, {}
    arb = Arbiter(daemon.address, shadow=case.get("shadow", False))
    with arb, arb.run(store=store, max_calls=case.get("run_budget", UNLIMITED)) as run:
        got = asyncio.run(play(run, case))
    compare(case, got, store, daemon)
