import subprocess
import threading

import pytest
from langchain_core.tools import tool

from arbiterd import Arbiter
from support import ROOT, Daemon


@pytest.fixture(scope="session")
def binary(tmp_path_factory):
    path = tmp_path_factory.mktemp("bin") / "arbiterd"
    subprocess.run(["go", "build", "-o", path, "./cmd/arbiterd"], cwd=ROOT, check=True)
    return path


@pytest.fixture(scope="session")
def daemon(binary):
    daemon = Daemon(binary)
    yield daemon
    daemon.kill()


@pytest.fixture
def start(binary):
    """Starts daemons of the test's own."""
    started = []

    def start(*flags, **options):
        started.append(Daemon(binary, *flags, **options))
        return started[-1]

    yield start
    for daemon in started:
        daemon.kill()


@pytest.fixture
def decisions():
    return []


@pytest.fixture
def arb(daemon, decisions):
    with Arbiter(daemon.address, on_decision=decisions.append) as arbiter:
        yield arbiter


@pytest.fixture
def store():
    return {}


@pytest.fixture
def run(arb, store):
    with arb.run(store=store) as run:
        yield run


@pytest.fixture
def hang():
    """Blocks until the test is over."""
    over = threading.Event()
    yield lambda *_: over.wait()
    over.set()


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    @tool
    def refund(amount: int, currency: str = "EUR") -> str:
        """Pays the customer."""
        paid.append(amount)
        return "receipt"

    return refund
