"""The real OpenAI and LangChain clients, in front of a local stand-in for a gateway."""

import http.server
import itertools
import json
import threading

import openai
import pytest
from langchain_openai import ChatOpenAI
from models import asking, graph_of

from arbiterd import Verdict, pb


@pytest.fixture(params=["fresh", "replayed"])
def gateway(request):
    ids = itertools.count() if request.param == "fresh" else itertools.repeat(0)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            streaming = json.loads(self.rfile.read(int(self.headers["Content-Length"]))).get("stream")
            said = {"delta" if streaming else "message": {"role": "assistant", "content": "42"}}
            choices = [{"index": 0, "finish_reason": "stop", **said}]
            kind = "chat.completion.chunk" if streaming else "chat.completion"
            body = json.dumps(
                {"id": f"chatcmpl-{next(ids):024}", "object": kind, "model": "m", "choices": choices}
            )
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream" if streaming else "application/json")
            self.end_headers()
            self.wfile.write((f"data: {body}\n\ndata: [DONE]\n\n" if streaming else body).encode())

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield (
        {"base_url": f"http://127.0.0.1:{server.server_port}", "api_key": "unused"},
        request.param == "fresh",
    )
    server.shutdown()
    server.server_close()


def test_only_fresh_responses_commit(arb, gateway):
    settings, fresh = gateway
    client = openai.OpenAI(**settings)
    direct = [client.chat.completions.create(model="m", messages=[]) for _ in range(3)]
    for answers in (direct, ChatOpenAI(**settings).batch(["question"] * 3)):
        assert arb.vote(answers).verdict is (Verdict.COMMIT if fresh else Verdict.REEXPAND)


@pytest.mark.parametrize("mode", ["values", "messages"])
def test_only_fresh_responses_commit_in_a_graph(arb, gateway, decisions, mode):
    settings, fresh = gateway
    list(graph_of(arb.voted(asking(ChatOpenAI(**settings)))).stream({}, stream_mode=mode))
    assert (decisions[0].verdict == pb.VERDICT_COMMIT) == fresh


@pytest.mark.parametrize("gateway", ["fresh"], indirect=True)
def test_streamed_responses_commit(arb, gateway):
    model = ChatOpenAI(**gateway[0], streaming=True)
    assert arb.vote(model.batch(["question"] * 3)).verdict is Verdict.COMMIT
