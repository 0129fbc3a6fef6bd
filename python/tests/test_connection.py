import socket as sockets
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from opentelemetry.sdk.trace import TracerProvider

from arbiterd import TLS, Arbiter, Escalated, Refused, Unreachable, UsageError, Verdict, pb
from support import reply, script


def unanimous():
    return [reply("42") for _ in range(3)]


@pytest.fixture
def socket():
    # A socket's path must be short, and pytest's are not.
    with tempfile.TemporaryDirectory() as directory:
        yield f"unix://{directory}/s"


def test_a_run_outlives_its_daemons(start, socket):
    daemons = [start(listen=socket)]

    def crash(_, n):
        daemons[-1].kill()
        daemons.append(start(listen=socket))
        return n + 1

    with Arbiter(socket) as arb, arb.run() as run:
        step = run.given("zero", 0)
        for _ in range(4):
            step = run.step("count", script(crash, "lie", lambda _, n: n + 1), after=[step])
    assert (step.value, step.calls, len(daemons)) == (4, 3, 5)


def test_no_daemon_is_no_commit_and_costs_no_call(socket):
    calls = []
    with Arbiter(socket, timeout=0.2) as arb:
        with pytest.raises(Unreachable, match="UNAVAILABLE"):
            arb.vote(unanimous())
        with arb.run() as run, pytest.raises(Unreachable):
            run.step("s", calls.append)
    assert calls == []


def test_shadow_mode_needs_no_daemon(socket):
    with Arbiter(socket, timeout=0.2, shadow=True) as arb, arb.run() as run:
        assert arb.vote(unanimous()).value == "42"
        step = run.step("s", script("lie", "truth"))
    assert (step.value, step.verdict) == ("lie", None)


@pytest.fixture
def serve(socket):
    """Starts a stand-in for a daemon, whose Arbitrate is a function."""
    server = grpc.server(ThreadPoolExecutor(2))

    def serve(arbitrate):
        messages = (pb.ArbitrateRequest.FromString, pb.ArbitrateResponse.SerializeToString)
        handlers = {"Arbitrate": grpc.unary_unary_rpc_method_handler(arbitrate, *messages)}
        service = grpc.method_handlers_generic_handler("arbiter.v1.ArbiterService", handlers)
        server.add_generic_rpc_handlers([service])
        server.add_insecure_port(socket)
        server.start()
        return socket

    yield serve
    server.stop(0)


def test_an_unknown_verdict_is_no_commit(serve):
    def arbitrate(request, _):
        decision = pb.Decision(node_id=request.merge_node, verdict=99, value="42", endorsers=["0", "s/1"])
        terms = [pb.Terms(fewest_seats=3, max_branches=12) for _ in request.plans]
        return pb.ArbitrateResponse(decision=decision, terms=terms)

    with Arbiter(serve(arbitrate)) as arb, arb.run() as run:
        vote = arb.vote(unanimous())
        assert vote.verdict is Verdict.ESCALATE
        with pytest.raises(Escalated):
            _ = vote.value
        with pytest.raises(Escalated):
            run.step("s", script("42"))


def test_mutual_tls_and_a_token(start, tmp_path):
    cert, key, tokens = tmp_path / "cert", tmp_path / "key", tmp_path / "tokens"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        ["openssl", *request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True
    )
    tokens.write_text("a-token-of-some-length\n")
    address = start("--tls-cert", cert, "--tls-key", key, "--tls-ca", cert, "--token-file", tokens).address
    saved_on_windows = tmp_path / "ca"
    saved_on_windows.write_text(cert.read_text(), encoding="utf-8-sig", newline="\r\n")
    tls = TLS(ca=saved_on_windows, cert=cert, key=key)

    with Arbiter(address, tls=tls, token=tokens.read_text) as arb, arb.run() as run:
        assert arb.vote(unanimous()).value == run.step("s", script("42")).value == "42"
    with Arbiter(address, tls=tls, token="wrong") as arb, pytest.raises(Refused, match="UNAUTHENTICATED"):
        arb.vote(unanimous())
    with Arbiter(address, tls=TLS(ca=cert), timeout=0.3) as arb, pytest.raises(Unreachable):
        arb.vote(unanimous())


def test_a_token_is_not_sent_in_the_clear():
    with pytest.raises(UsageError, match="plain text"):
        Arbiter("arbiterd.invalid:7470", token="secret")


def test_evidence_past_a_limit_is_refused_with_its_field(start):
    with Arbiter(start("--limit-branches", 2).address) as arb, pytest.raises(Refused, match="branches"):
        arb.vote(unanimous())


def test_votes_spread_over_the_addresses_of_a_name(start):
    daemons = [start(), start()]
    with Arbiter("ipv4:" + ",".join(daemon.address for daemon in daemons)) as arb:
        for _ in range(500):
            arb.vote(unanimous())
            if all(daemon.metric("arbiter_decisions_total") for daemon in daemons):
                return
    pytest.fail("one daemon got every vote")


@pytest.mark.parametrize(
    "spelling", ["127.0.0.1:{}", "LOCALHOST:{}", "dns:///localhost:{}", "ipv4:127.0.0.1:{}"]
)
def test_loopback_does_not_go_through_a_proxy(daemon, monkeypatch, spelling):
    with sockets.create_server(("127.0.0.1", 0)) as proxy:
        proxy.setblocking(False)
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("grpc_proxy", "no_proxy", "no_grpc_proxy"):
            monkeypatch.delenv(name, raising=False)
        with Arbiter(spelling.format(daemon.address.split(":")[1]), token="secret", timeout=5) as arb:
            assert arb.vote(unanimous()).value == "42"
        with pytest.raises(BlockingIOError):
            proxy.accept()


def test_an_oversized_message_is_sent_once(daemon):
    attempts = []
    huge = ["x" * (6 << 20)] * 3
    with Arbiter(daemon.address, token=lambda: attempts.append(1) or "unused") as arb:
        with pytest.raises(Refused, match="RESOURCE_EXHAUSTED"):
            arb.vote(huge, sample_ids=[*"abc"], match="text")
        assert len(attempts) == 1
        assert arb.vote(huge, sample_ids=[*"abc"]).value == huge[0]


def test_an_overload_is_waited_out_and_a_report_that_may_have_arrived_is_not_sent_again(serve):
    seen = []

    def arbitrate(request, context):
        seen.append("report" if request.reports else "vote")
        if seen.count(seen[-1]) == 1:
            context.set_trailing_metadata(
                [("grpc-status-details-bin", b"\x08\x08\x12\x14google.rpc.RetryInfo")]
            )
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "overloaded")
        if request.reports:
            context.abort(grpc.StatusCode.UNAVAILABLE, "the answer was lost")
        return pb.ArbitrateResponse(decision=pb.Decision(verdict=pb.VERDICT_REEXPAND))

    with Arbiter(serve(arbitrate)) as arb:
        assert arb.vote(unanimous()).verdict is Verdict.REEXPAND
    assert seen == ["vote", "vote", "report", "report"]


def test_calls_carry_the_callers_trace(start, tmp_path):
    daemon = start("--decision-log", tmp_path / "log")
    with (
        Arbiter(daemon.address) as arb,
        TracerProvider().get_tracer("test").start_as_current_span("s") as span,
    ):
        arb.vote(unanimous())
        arb.ask([lambda _: "42"], "q")
    daemon.process.terminate()
    daemon.process.wait()
    assert (tmp_path / "log").read_text().count(f"{span.get_span_context().trace_id:032x}") >= 2
