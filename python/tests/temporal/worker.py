"""Usage: worker.py TEMPORAL ARBITERD QUEUE STICKY_SECONDS"""

import asyncio
import sys
from datetime import timedelta

import jobs
from temporalio.client import Client
from temporalio.worker import Worker

from arbiterd import Arbiter
from arbiterd.temporal import Plugin


async def main(temporal, arbiterd, queue, sticky_seconds):
    worker = Worker(
        await Client.connect(temporal, identity="worker"),
        task_queue=queue,
        workflows=jobs.WORKFLOWS,
        activities=[jobs.extract_ungated],
        plugins=[Plugin(Arbiter(arbiterd, timeout=4), jobs.FUNCTIONS)],
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=int(sticky_seconds)),
    )
    print("ready", flush=True)
    await worker.run()


asyncio.run(main(*sys.argv[1:]))
