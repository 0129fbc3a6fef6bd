"""A real Temporal server, and worker processes."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

from temporalio.client import Client

from support import ROOT

HERE = Path(__file__).parent
TEMPORAL = [ROOT / "scripts/tool", "temporal"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


async def until(check, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := await check()):
        assert time.monotonic() < deadline, f"{check.__name__} never came true"
        await asyncio.sleep(0.05)
    return found


class Server:
    def __init__(self, *flags):
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        flags = [*flags, "--headless", "--ip", "127.0.0.1", "--port", str(port), "--log-level", "never"]
        self.process = subprocess.Popen([*TEMPORAL, "server", "start-dev", *flags], stdout=subprocess.DEVNULL)

        async def serving():
            return self.cli("workflow", "count").returncode == 0

        asyncio.run(until(serving))

    def cli(self, *arguments):
        command = [*TEMPORAL, *arguments, "--address", self.address]
        return subprocess.run(command, capture_output=True, text=True, timeout=90)

    def query(self, handle, name):
        done = self.cli("workflow", "query", "--workflow-id", handle.id, "--name", name, "--output", "json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["queryResult"][0]

    def update(self, handle, name, answer):
        flags = ["--workflow-id", handle.id, "--name", name, "--input", json.dumps(answer)]
        return self.cli("workflow", "update", "execute", *flags)

    async def connect(self):
        return await Client.connect(self.address, identity="test")

    def kill(self):
        self.process.kill()
        self.process.wait()


class Workers:
    """Two processes that run the workflows of jobs.py, and share a folder.

    A workflow task waits `sticky_seconds` for the worker that has the workflow in memory, and then any may
    replay it. The default is Temporal's. With less, a dead worker is given up sooner, but so is a busy one.
    """

    def __init__(self, server, daemons, folder, sticky_seconds=10):
        self.queue, self.processes = str(uuid.uuid4()), {}
        address = "ipv4:" + ",".join(daemon.address for daemon in daemons)
        self._command = [sys.executable, HERE / "worker.py", server.address, address, self.queue]
        self._command.append(str(sticky_seconds))
        path = os.pathsep.join([str(ROOT / "python/src"), str(HERE.parent)])
        self._environment = os.environ | {"PYTHONPATH": path, "JOBS_FOLDER": str(folder)}

    def fill(self):
        new = [
            subprocess.Popen(self._command, env=self._environment, stdout=subprocess.PIPE)
            for _ in range(2 - len(self.processes))
        ]
        for process in new:
            self.processes[process.pid] = process
            assert process.stdout.readline() == b"ready\n"

    def kill(self, *pids):
        for pid in pids or list(self.processes):
            process = self.processes.pop(pid)
            process.kill()
            process.communicate()


async def scheduled(handle):
    """The kind of each activity in a workflow's history."""
    events = (await handle.fetch_history()).events
    kinds = (event.activity_task_scheduled_event_attributes.activity_type.name for event in events)
    return [kind.removeprefix("arbiterd.") for kind in kinds if kind]
