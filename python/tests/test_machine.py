"""The state machine by itself, under a driver that has no thread and no clock."""

import ast
import gc
import weakref

import grpc

from arbiterd import pb
from arbiterd._host import Host
from arbiterd._machine import commands
from arbiterd._machine.machine import Machine
from arbiterd._steps.api import Steps
from arbiterd._steps.given import compute
from arbiterd._steps.work import Work
from support import ROOT, script


class Plain(Steps):
    """Runs the oldest branch whenever the machine waits."""

    def __init__(self, arbitrate, keep):
        super().__init__(Machine(pb.Policy(), "", "run"))
        self._machine.keep = keep
        self.requests, self._arbitrate, self._jobs = [], arbitrate, {}

    def step(self, name, function, after=(), **options):
        return self._drive(self._step(self._machine.next_id(name), function, after, options))

    async def _adrive(self, program):
        return self._drive(program)

    def _drive(self, program):
        for command in (course := commands.Course(program)):
            course.reply = self._carry_out(command)
        return course.result

    def _carry_out(self, command):
        match command:
            case commands.Launch(job):
                self._jobs[job.branch_id] = job
            case commands.Cancel(branch_ids):
                self._jobs = {name: job for name, job in self._jobs.items() if name not in branch_ids}
                return {}
            case commands.Wait():
                job = self._jobs.pop(next(iter(self._jobs)))
                outcome = Work(job).run(Host())
                outcome.evidence.ClearField("latency")
                self._machine.finish(job.branch_id, outcome)
            case commands.Compute(source, arguments):
                return compute(source, arguments)
            case commands.Ask(request):
                self.requests.append(request.SerializeToString(deterministic=True))
                return pb.ArbitrateResponse.FromString(self._arbitrate(self.requests[-1]))
        return None


def connect(daemon):
    channel = grpc.insecure_channel(daemon.address, [("grpc.enable_http_proxy", 0)])
    return channel.unary_unary("/arbiter.v1.ArbiterService/Arbitrate")


def test_the_same_answers_give_the_same_requests(daemon):
    def play(arbitrate):
        run = Plain(arbitrate, keep=0)
        drafts = [run.draft("summary", lambda recorder: str(min(recorder.index, 2))) for _ in range(20)]
        step = run.step("decide", lambda _, *texts: f"{texts[0]} of {len(texts)}", after=drafts)
        return step.value, step.calls, run.requests

    answers, arbitrate = [], connect(daemon)
    first = play(lambda request: answers.append(arbitrate(request)) or answers[-1])
    assert first[:2] == ("2 of 20", 5)
    assert play(lambda _: answers.pop(0)) == first


def test_a_request_holds_its_step_and_a_short_summary_of_each_parent(daemon):
    run = Plain(connect(daemon), keep=0)
    step = run.given("start", "x")
    for _ in range(30):
        step = run.step("turn", script(lambda _, text: text + "x" * 1000), after=[step])
    last = pb.ArbitrateRequest.FromString(run.requests[-1])
    assert [(node.id, node.HasField("summary")) for node in last.nodes] == [
        ("turn#29", True),
        ("turn#30", False),
    ]
    assert last.nodes[0].ByteSize() < 100
    assert len(run.requests) == 1 + 30


def test_a_long_loop_lets_go_of_its_old_steps(arb):
    with arb.run() as run:
        step = run.step("turn", script(0))
        first = weakref.ref(step._node)
        for _ in range(40):
            step = run.step("turn", script(lambda _, n: n + 1), after=[step])
        gc.collect()
        assert (step.value, first()) == (40, None)


def test_the_machine_imports_no_thread_clock_randomness_or_connection():
    imported = set()
    for path in (ROOT / "python/src/arbiterd/_machine").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
                imported |= {part for name in names for part in name.split(".")}
    banned = {"threading", "asyncio", "time", "datetime", "random", "uuid", "grpc", "_host", "_transport"}
    assert "dataclasses" in imported
    assert not imported & banned
