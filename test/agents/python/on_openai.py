"""The tool loops of OpenAI's own guides."""

import inspect
import json
from collections.abc import Callable
from typing import Any

from job import INSTRUCTIONS, Job
from openai import OpenAI
from pydantic import TypeAdapter


def run(job: Job) -> None:
    with OpenAI(base_url=job.base_url, api_key=job.key) as client:
        history: list[Any] = [{"role": "system", "content": INSTRUCTIONS}]
        loop = chat_loop if job.protocol == "chat" else responses_loop
        for prompt in job.prompts:
            history.append({"role": "user", "content": prompt})
            job.answers.append(loop(client, job, history))


def describe(tool: Callable[..., Any]) -> dict[str, Any]:
    schema = TypeAdapter(tool).json_schema()
    return {"name": tool.__name__, "description": inspect.getdoc(tool), "parameters": schema, "strict": True}


def call(job: Job, name: str, arguments: str) -> str:
    return str(next(tool for tool in job.text_tools() if tool.__name__ == name)(**json.loads(arguments)))


def chat_loop(client: OpenAI, job: Job, history: list[Any]) -> str:
    tools: list[Any] = [{"type": "function", "function": describe(tool)} for tool in job.tools()]
    while True:
        if job.stream:
            with client.chat.completions.stream(model=job.model, messages=history, tools=tools) as stream:
                completion: Any = stream.get_final_completion()
        else:
            completion = client.chat.completions.create(model=job.model, messages=history, tools=tools)
        message = completion.choices[0].message
        history.append(message)
        if not message.tool_calls:
            return str(message.content)
        for each in message.tool_calls:
            result = call(job, each.function.name, each.function.arguments)
            history.append({"role": "tool", "tool_call_id": each.id, "content": result})


def responses_loop(client: OpenAI, job: Job, history: list[Any]) -> str:
    tools: list[Any] = [{"type": "function", **describe(tool)} for tool in job.tools()]
    while True:
        if job.stream:
            with client.responses.stream(model=job.model, input=history, tools=tools) as stream:
                response: Any = stream.get_final_response()
        else:
            response = client.responses.create(model=job.model, input=history, tools=tools)
        history += response.output
        calls = [item for item in response.output if item.type == "function_call"]
        if not calls:
            return str(response.output_text)
        for each in calls:
            result = call(job, each.name, each.arguments)
            history.append({"type": "function_call_output", "call_id": each.call_id, "output": result})
