"""The cases that both clients run, in a workflow."""

import json
import uuid

import conformance
from temporalio import workflow
from temporalio.worker import Worker

from arbiterd import Arbiter
from arbiterd._machine.machine import Machine
from arbiterd.temporal import Plugin, Run
from support import conformance_cases


@workflow.defn(sandboxed=False)
class Play:
    @workflow.run
    async def run(self, case: str) -> dict:
        case = json.loads(case)
        async with Run(
            max_calls=case.get("run_budget", conformance.UNLIMITED), review=False, heartbeat=60
        ) as run:
            return await conformance.play(run, case)


def refusal_of(case):
    """Why a case cannot work across machines, if it cannot."""
    text = json.dumps(case["steps"])
    if '"memoize": true' in text:
        return "share no memory"
    return "a store lives in one process" if '"put":' in text else ""


def shortened(case):
    """Each turn of a loop takes several round trips here, so a loop ends once four turns have been folded."""
    expect = case["expect"]
    for step in (each for each in case["steps"] if "repeat" in each):
        turns = step["repeat"] - (Machine.keep + 4)
        branches = turns * step.get("replicas", 3)
        step["repeat"] -= turns
        if "calls" in expect:
            expect["calls"] -= branches
        if "metrics" in expect:
            expect["metrics"]["arbiter_steps_total"] -= turns
            expect["metrics"]["arbiter_branch_model_calls_total"] -= branches
    return case


@conformance_cases("steps", "drafts", unless="shadow")
async def test_steps(server, daemon, start, case):
    case = shortened(case)
    daemon = start(*case["daemon"]) if "daemon" in case else daemon
    client, name = await server.connect(), str(uuid.uuid4())
    with Arbiter(daemon.address) as arb:
        plugin = Plugin(arb, conformance.FUNCTIONS)
        async with Worker(client, task_queue=name, workflows=[Play], plugins=[plugin]):
            got = await client.execute_workflow(Play.run, json.dumps(case), id=name, task_queue=name)
    if refusal := refusal_of(case):
        assert refusal in got["message"]
        case = case | {"expect": {"error": "usage"}}
    conformance.compare(case, got, {}, daemon)
