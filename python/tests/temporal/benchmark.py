"""Compares a gated map over documents with the same activities and no gate. Usage: benchmark.py ARBITERD"""

import asyncio
import statistics
import sys
import tempfile
import time
import uuid

import jobs
from fleet import Server, Workers

from support import Daemon

DOCUMENTS, DOCUMENT_BYTES, ROUNDS = 200, 1000, 5
TIME_GOAL, HISTORY_GOAL = 1.5, 12


async def compare(server, queue):
    client = await server.connect()

    async def measure(workflow, count):
        started = time.monotonic()
        handle = await client.start_workflow(
            workflow.run, args=[count, DOCUMENT_BYTES], id=str(uuid.uuid4()), task_queue=queue
        )
        assert await handle.result() == count * DOCUMENT_BYTES
        seconds = time.monotonic() - started
        info = (await handle.describe()).raw_info
        print(
            f"{workflow.__name__:10} {count:5} documents {seconds:6.1f} s "
            f"{info.history_length:6} events {info.history_size_bytes:11,} bytes"
        )
        return seconds, info.history_length, info.history_size_bytes

    await measure(jobs.GatedMap, 20)  # It warms the workers up.
    rounds = [
        [await measure(each, DOCUMENTS) for each in (jobs.UngatedMap, jobs.GatedMap)] for _ in range(ROUNDS)
    ]
    ungated, gated = (
        [*map(statistics.median, zip(*side, strict=True))] for side in zip(*rounds, strict=True)
    )
    for steps in (40, 80):
        await measure(jobs.GatedChain, steps)
    tenfold = await measure(jobs.GatedMap, 10 * DOCUMENTS)
    return [
        ("time, gated over ungated", gated[0] / ungated[0], TIME_GOAL),
        ("events, for ten times the documents", tenfold[1] / gated[1], HISTORY_GOAL),
        ("bytes, for ten times the documents", tenfold[2] / gated[2], HISTORY_GOAL),
    ]


def main(binary):
    server, daemons = Server(), [Daemon(binary), Daemon(binary)]
    workers = Workers(server, daemons, tempfile.gettempdir())
    try:
        workers.fill()
        results = asyncio.run(asyncio.wait_for(compare(server, workers.queue), 1200))
    finally:
        for each in (workers, server, *daemons):
            each.kill()
    for name, ratio, goal in results:
        print(f"{name}: {ratio:.2f}, and the goal is at most {goal}{'' if ratio <= goal else ': MISSED'}")
    return any(ratio > goal for _, ratio, goal in results)


sys.exit(main(sys.argv[1]))
