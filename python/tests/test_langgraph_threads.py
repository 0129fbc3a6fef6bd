"""A thread that gets no config hides no tool and no model, and the rest of the program is left to run."""

import asyncio
import contextlib
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.globals import set_llm_cache
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from models import Model, agent, by_turn, calling, graph_of

from arbiterd import Arbiter, UsageError

pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")


def in_a_thread(job):
    results = []
    thread = threading.Thread(target=lambda: results.append(job()))
    thread.start()
    thread.join()
    return results[0]


def in_a_new_pool(job):
    with ThreadPoolExecutor() as pool:
        return pool.submit(job).result()


def in_a_pool_of_multiprocessing(job):
    with ThreadPool(1) as pool:
        return pool.apply(job)


def in_a_thread_of_a_pool(job):
    return in_a_new_pool(lambda: in_a_thread(job))


OWN_THREADS = [in_a_thread, in_a_new_pool, in_a_thread_of_a_pool]


@contextlib.contextmanager
def shared_pool(workers=8):
    """All its workers are there before any vote."""
    with ThreadPoolExecutor(workers) as pool:
        ready = threading.Barrier(workers)
        list(pool.map(lambda _: ready.wait(), range(workers)))
        yield pool


def answering(act):
    def node(_):
        with contextlib.suppress(BaseException):
            act()
        return {"answer": Model("paid").invoke("q").text}

    return node


@pytest.mark.parametrize("elsewhere", [*OWN_THREADS, in_a_pool_of_multiprocessing])
@pytest.mark.parametrize("through", ["nothing", "a chain", "an agent"])
def test_a_tool_in_a_thread_of_the_nodes_own_never_runs(arb, refund, paid, elsewhere, through):
    inner = agent(by_turn(lambda _: calling("refund", amount=9), lambda _: "done"), [refund])
    job = {
        "nothing": lambda: refund.invoke({"amount": 9}),
        "a chain": lambda: ((lambda amount: {"amount": amount}) | refund).invoke(9),
        "an agent": lambda: inner.invoke({"messages": ["help"]}),
    }[through]
    with pytest.raises(UsageError, match="called the tool 'refund'"):
        graph_of(arb.voted(answering(lambda: elsewhere(job)))).invoke({})
    assert paid == []


@pytest.mark.parametrize("pooled", [False, True])
def test_nor_does_one_that_is_called_after_the_vote(arb, refund, paid, pooled):
    over, threads = threading.Event(), []

    def leave_behind():
        begun = threading.Event()

        def job():
            threads.append(threading.current_thread())
            begun.set()
            over.wait()
            refund.invoke({"amount": 9})

        ThreadPoolExecutor().submit(job) if pooled else threading.Thread(target=job).start()
        begun.wait()

    graph_of(arb.voted(answering(leave_behind), lead=3)).invoke({})
    over.set()
    for thread in threads:
        thread.join()
    assert (len(threads), paid) == (3, [])


@pytest.mark.parametrize("workers", [1, 8])
def test_nor_does_one_in_a_shared_pool(arb, refund, paid, workers):
    def node(_):
        return {"answer": pool.submit(refund.invoke, {"amount": 9}).result()}

    with shared_pool(workers) as pool, pytest.raises(UsageError, match=r"'refund'.*shared thread pool"):
        graph_of(arb.voted(node)).invoke({})
    assert paid == []


def test_a_config_takes_the_branch_along_to_a_shared_pool(arb):
    @tool
    def total() -> str:
        """Reads."""
        return "42"

    def node(_, config):
        read = pool.submit(total.invoke, {}, config).result()
        return {"answer": pool.submit(Model(read).invoke, "q", config).result().text}

    with shared_pool() as pool:
        assert graph_of(arb.voted(node, tools=[total], require=[("total", {})])).invoke({})["answer"] == "42"


def test_nor_one_in_the_event_loops_pool(arb, refund, paid):
    async def node(_):
        await asyncio.get_running_loop().run_in_executor(None, refund.invoke, {"amount": 9})

    with pytest.raises(UsageError, match="'refund'"):
        asyncio.run(graph_of(arb.voted(node)).ainvoke({}))
    assert paid == []


@pytest.mark.parametrize("elsewhere", OWN_THREADS)
def test_a_listed_tool_and_a_model_in_such_a_thread_are_the_branchs(arb, elsewhere):
    @tool
    def total() -> str:
        """Reads."""
        return "42"

    cut = AIMessage("4", response_metadata={"finish_reason": "length"})
    model = Model(lambda _: cut.model_copy(), lambda _: cut.model_copy(), lambda prompt: prompt[0].text)
    node = arb.voted(
        lambda _: {"answer": elsewhere(lambda: model.invoke(total.invoke({})).text)},
        tools=[total],
        require=[("total", {})],
    )
    assert graph_of(node).invoke({})["answer"] == "42"


@pytest.mark.parametrize("cache", ["global", "own"])
def test_a_cache_does_not_feed_all_branches_through_a_pool(arb, cache):
    set_llm_cache(InMemoryCache() if cache == "global" else None)
    writer = Model("4800", "480", cache=InMemoryCache() if cache == "own" else None)
    decider = Model(lambda prompt: prompt[0].text, cache=False)

    def node(_):
        return {"answer": decider.invoke(in_a_new_pool(lambda: writer.invoke("q").text)).text}

    try:
        writer.invoke("q")
        assert graph_of(arb.voted(node)).invoke({})["answer"] == "480"
    finally:
        set_llm_cache(None)


class OpenVote:
    def __init__(self, arb):
        self.begun, self.may_end = threading.Event(), threading.Event()
        self.app = graph_of(arb.voted(answering(lambda: (self.begun.set(), self.may_end.wait()))))

    @contextlib.contextmanager
    def in_flight(self, pool):
        vote = pool.submit(self.app.invoke, {})
        self.begun.wait()
        try:
            yield
        finally:
            self.may_end.set()
        assert vote.result()["answer"] == "paid"


def test_the_tools_of_other_requests_run_during_a_vote(arb, refund, paid):
    def pay():
        return refund.invoke({"amount": 9})

    async def pay_off_the_loop():
        await asyncio.to_thread(pay)

    with shared_pool() as requests, shared_pool() as others, OpenVote(arb).in_flight(requests):
        for elsewhere in [lambda job: job(), lambda job: requests.submit(job).result(), in_a_thread]:
            elsewhere(pay)
        for node in [lambda _: {"answer": pay()}, lambda _: {"answer": in_a_new_pool(pay)}]:
            others.submit(graph_of(node).invoke, {}).result()
        others.submit(contextvars.copy_context().run, pay).result()
        asyncio.run(pay_off_the_loop())
        assert paid == [9] * 7


def test_a_pool_that_a_branch_began_serves_a_later_node(arb, refund, paid):
    with ThreadPoolExecutor(1) as pool:
        graph_of(arb.voted(answering(lambda: pool.submit(int).result()), lead=3)).invoke({})
        pool.submit(refund.invoke, {"amount": 9}).result()
    assert paid == [9]


@pytest.mark.parametrize("shared", [False, True])
def test_in_shadow_mode_only_the_program_itself_calls_it(daemon, refund, paid, shared):
    with Arbiter(daemon.address, shadow=True) as arb, shared_pool() as pool:
        elsewhere = (lambda job: pool.submit(job).result()) if shared else in_a_new_pool
        node = arb.voted(lambda _: {"answer": elsewhere(lambda: refund.invoke({"amount": 9}))})
        assert graph_of(node).invoke({})["answer"] == "receipt"
    assert paid == [9]
