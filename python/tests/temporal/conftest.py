import asyncio
import inspect

import pytest
from fleet import Server


@pytest.fixture(scope="session")
def server():
    # By default each activity waits up to 50 ms to be dispatched, which adds up over a long chain of steps.
    server = Server("--dynamic-config-value", "history.transferProcessorMaxPollRPS=1000")
    yield server
    server.kill()


def pytest_pyfunc_call(pyfuncitem):
    """Runs each async test on a loop of its own."""
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}
    asyncio.run(asyncio.wait_for(test(**arguments), 110))
    return True
