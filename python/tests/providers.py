"""Responses in each provider's own types, and real LangChain models that are served them."""

import json
import uuid

import anthropic.types
import httpx
from google.genai import types as gemini
from langchain_openai import ChatOpenAI
from openai.types.chat import ChatCompletion
from openai.types.responses import Response


def fresh(prefix):
    return prefix + uuid.uuid4().hex


def chat(*messages, stop="stop", **fields):
    choices = [
        {"index": index, "finish_reason": stop, "message": {"role": "assistant", **message}}
        for index, message in enumerate(messages)
    ]
    envelope = {"id": fresh("chatcmpl-"), "object": "chat.completion", "created": 1, "model": "m"}
    return ChatCompletion(**envelope | fields, choices=choices)


def response(*output, status="completed", **fields):
    envelope = {"id": fresh("resp_"), "object": "response", "created_at": 1, "model": "m", "tools": []}
    # The SDK builds what it receives in this way, so kinds that it does not know get through.
    return Response.construct(**envelope, status=status, output=list(output), **fields)


def output_text(text, **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": fresh("msg_"), "role": "assistant", "content": content} | fields


def claude(*content, stop="end_turn"):
    usage = {"input_tokens": 7, "output_tokens": 3}
    return anthropic.types.Message(
        id=fresh("msg_"),
        type="message",
        role="assistant",
        model="m",
        content=content,
        stop_reason=stop,
        usage=usage,
    )


def generated(*parts, stop="STOP", candidates=1):
    candidate = {"content": {"role": "model", "parts": list(parts)}, "finish_reason": stop}
    return gemini.GenerateContentResponse(
        response_id=fresh(""), candidates=[candidate] * candidates, usage_metadata={"total_token_count": 10}
    )


def langchain_openai(serve, **options):
    """`serve()` gives the next response, or a list of chunks to stream."""

    def handle(_):
        served = serve()
        if isinstance(served, list):
            events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in served)
            return httpx.Response(200, text=events, headers={"content-type": "text/event-stream"})
        return httpx.Response(200, json=served.model_dump(warnings=False, exclude_none=True))

    client = httpx.Client(transport=httpx.MockTransport(handle))
    return ChatOpenAI(
        model="m", api_key="unused", base_url="http://127.0.0.1:1", http_client=client, **options
    )
