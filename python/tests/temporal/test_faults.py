"""Two worker processes and two daemons, some of which die."""

import signal
import uuid

import jobs
import pytest
from fleet import HERE, Workers, scheduled, until
from temporalio.client import WorkflowFailureError, WorkflowHistory
from temporalio.worker import Replayer

from arbiterd import Arbiter
from arbiterd.temporal import Plugin
from support import Daemon

PAID = "480.50 to DE89: ['receipt']"
STEPS = 'arbiter_steps_total{workflow="invoices"}'


class Fleet:
    def __init__(self, server, binary, folder):
        self.server, self.binary, self.folder = server, binary, folder
        self.daemons = [Daemon(binary), Daemon(binary)]
        self.workers = Workers(server, self.daemons, folder, sticky_seconds=2)

    def mend(self):
        self.workers.fill()
        for place, daemon in enumerate(self.daemons):
            if daemon.process.poll() is not None:
                self.daemons[place] = Daemon(self.binary, listen=daemon.address)

    async def start(self, workflow, *args):
        client = await self.server.connect()
        return await client.start_workflow(
            workflow.run, args=args, id=str(uuid.uuid4()), task_queue=self.workers.queue
        )

    def arm(self, point):
        (self.folder / f"armed.{point}").touch()

    async def paused(self):
        async def a_worker_waits():
            return next(self.folder.glob("paused.*"), None)

        return await until(a_worker_waits)

    async def kill_the_paused_worker(self):
        mark = await self.paused()
        self.workers.kill(int(mark.suffix[1:]))
        mark.unlink()

    def rows(self, table):
        with jobs.ledger(self.folder) as books:
            return books.execute(f"select * from {table}").fetchall()

    def steps(self, series=STEPS):
        return sum(daemon.metric(series) for daemon in self.daemons if daemon.process.poll() is None)

    async def assert_paid_once(self, handle, account="DE89"):
        assert await handle.result() == PAID.replace("DE89", account)
        payment = (f"{handle.id}/{handle.first_execution_run_id}/1/decide/0", account, "480.50")
        assert self.rows("payments") == [payment]
        assert set(self.rows("attempts")) == {payment}
        await replay(await handle.fetch_history())


async def replay(history):
    """A replayer runs no activity. Nor has this one a function to call, or a daemon to ask."""
    plugin = Plugin(Arbiter("unix:///nowhere"), [])
    await Replayer(workflows=jobs.WORKFLOWS, plugins=[plugin]).replay_workflow(history)


@pytest.fixture(scope="module")
def whole_fleet(server, binary, tmp_path_factory):
    fleet = Fleet(server, binary, tmp_path_factory.mktemp("fleet"))
    yield fleet
    fleet.workers.kill()
    for daemon in fleet.daemons:
        daemon.kill()


@pytest.fixture
def fleet(whole_fleet):
    for path in whole_fleet.folder.iterdir():
        path.unlink()
    whole_fleet.mend()
    return whole_fleet


async def test_a_run_with_no_fault(fleet):
    before = fleet.steps()
    handle = await fleet.start(jobs.PayInvoice, "480.50 to DE89")
    await fleet.assert_paid_once(handle)
    assert (await scheduled(handle)).count("branch") == 6
    assert fleet.steps() == before + 1


@pytest.mark.parametrize(
    ("point", "attempts"), [("draft", 1), ("before the effect", 1), ("after the effect", 2)]
)
async def test_a_worker_dies(fleet, point, attempts):
    before = fleet.steps()
    fleet.arm(point)
    handle = await fleet.start(jobs.PayInvoice, "480.50 to DE89")
    await fleet.kill_the_paused_worker()
    await fleet.assert_paid_once(handle)
    assert len(fleet.rows("attempts")) == attempts
    assert fleet.steps() == before + 1


async def test_a_worker_dies_during_a_voter(fleet):
    # The daemons hold the vote open until the worker is dead.
    fleet.arm("draft")
    handle = await fleet.start(jobs.PayInvoice, "480.50 to DE89")
    draft = await fleet.paused()
    signal_daemons(fleet.daemons, signal.SIGSTOP)
    fleet.arm("branch")
    draft.unlink()
    await fleet.kill_the_paused_worker()
    signal_daemons(fleet.daemons, signal.SIGCONT)
    await fleet.assert_paid_once(handle)


async def test_an_effect_with_no_key_is_not_tried_again(fleet):
    fleet.arm("after the effect")
    handle = await fleet.start(jobs.Mail)
    await fleet.kill_the_paused_worker()
    with pytest.raises(WorkflowFailureError) as failure:
        await handle.result()
    assert failure.value.cause.type == "EffectFailed"
    for words in ("mail failed, and may have acted", "may have died", "not tried again", "idempotency_key"):
        assert words in failure.value.cause.message
    assert len(fleet.rows("attempts")) == 1


def signal_daemons(daemons, number):
    for daemon in daemons:
        daemon.process.send_signal(number)


async def pending_vote(handle):
    pending = (await handle.describe()).raw_description.pending_activities
    return next((each for each in pending if each.activity_type.name == "arbiterd.arbitrate"), None)


async def frozen_in_a_vote(fleet):
    fleet.arm("draft")
    handle = await fleet.start(jobs.PayInvoice, "480.50 to DE89")
    draft = await fleet.paused()
    signal_daemons(fleet.daemons, signal.SIGSTOP)
    draft.unlink()

    async def a_call_is_open():
        return (vote := await pending_vote(handle)) and vote.HasField("last_started_time")

    await until(a_call_is_open)
    return handle


@pytest.mark.parametrize("victim", [0, 1])
async def test_a_daemon_dies_during_a_vote(fleet, victim):
    survivor = fleet.daemons[1 - victim]
    before = survivor.metric(STEPS)
    handle = await frozen_in_a_vote(fleet)
    fleet.daemons[victim].kill()
    signal_daemons([survivor], signal.SIGCONT)
    await fleet.assert_paid_once(handle)
    assert fleet.steps() == before + 1


async def test_daemons_that_are_down_are_waited_for(fleet):
    handle = await frozen_in_a_vote(fleet)
    for daemon in fleet.daemons:
        daemon.kill()

    async def the_call_is_retried():
        return (await pending_vote(handle)).attempt > 1

    await until(the_call_is_retried)
    assert fleet.rows("attempts") == []
    fleet.mend()
    await fleet.assert_paid_once(handle)


async def escalated(fleet):
    handle = await fleet.start(jobs.PayInvoice, "480.50 to XX66")

    async def it_waits():
        return await (await handle.describe()).memo_value("arbiter_waiting", False)

    await until(it_waits)
    return handle


async def test_a_review_outlasts_the_workers(fleet, server):
    before = fleet.steps()
    handle = await escalated(fleet)
    fleet.workers.kill()
    fleet.mend()

    [review] = server.query(handle, "arbiter_reviews")
    assert (review["review"], review["step"]) == (1, "decide")
    assert "UNVOUCHED_TARGET" in review["why"]
    [proposal] = review["proposals"]
    assert "XX66" in proposal["effects"][0]
    for answer, refusal in [
        ({"review": 2, "proposal": 0}, "review is 2, and the open ones are [1]"),
        ({"review": 1, "proposal": -1}, "proposal is -1, and must be from 0 to 0"),
        ({"review": 1}, '"proposal" is a whole number'),
        ("yes", '"review" is a whole number'),
    ]:
        assert refusal in server.update(handle, "arbiter_approve", answer).stderr
    assert fleet.rows("attempts") == []

    fleet.arm("before the effect")
    assert "approved" in server.update(handle, "arbiter_approve", {"review": 1, "proposal": 0}).stdout
    effect = await fleet.paused()
    for name in ("arbiter_approve", "arbiter_deny"):
        assert "approved already" in server.update(handle, name, {"review": 1, "proposal": 0}).stderr
    assert not server.query(handle, "arbiter_reviews")
    effect.unlink()
    await fleet.assert_paid_once(handle, "XX66")
    assert fleet.steps() == before + 1


async def test_a_denial_pays_nothing(fleet, server):
    handle = await escalated(fleet)
    assert "denied" in server.update(handle, "arbiter_deny", {"review": 1}).stdout
    assert await handle.result() == "denied"
    assert fleet.rows("attempts") == []
    await replay(await handle.fetch_history())


async def test_a_map_whose_inputs_exceed_one_workflow_task(fleet):
    series = 'arbiter_steps_total{workflow="map"}'
    handle = await fleet.start(jobs.GatedMap, 20, 100_000)
    assert await handle.result() == 20 * 100_000
    assert fleet.steps(series) == 20
    await replay(await handle.fetch_history())


async def test_functions_with_no_name_leave_the_sandbox(fleet):
    handle = await fleet.start(jobs.Unnamed, "amount")
    assert await handle.result() == [480, 480, 490, "2026-01-02"]
    await replay(await handle.fetch_history())


async def test_the_stored_histories_replay():
    """They are what users' servers hold. Never rewrite one that a release has written."""
    paths = sorted(HERE.glob("histories/*.json"))
    assert paths
    for path in paths:
        await replay(WorkflowHistory.from_json(path.stem, path.read_text()))
