"""A supervisor of the OpenAI Agents SDK, which reads the invoice and leaves the payment to another agent."""

import asyncio
from collections.abc import Callable
from typing import Any

from agents import Agent, OpenAIChatCompletionsModel, OpenAIResponsesModel, Runner, function_tool
from job import INSTRUCTIONS, Job
from openai import AsyncOpenAI


def run(job: Job) -> None:
    asyncio.run(delegate(job, add_as_tool))


def add_as_tool(supervisor: Agent, payer: Agent, **options: Any) -> None:
    # By default the supervisor would be told of the hold, and the program would not.
    supervisor.tools.append(
        payer.as_tool("ask_payer", "Have a payment made.", failure_error_function=None, **options)
    )


async def delegate(job: Job, introduce: Callable[[Agent, Agent], None]) -> None:
    _, read_invoice, pay = (function_tool(tool) for tool in job.tools())
    async with AsyncOpenAI(base_url=job.base_url, api_key=job.key) as client:
        model = (OpenAIChatCompletionsModel if job.protocol == "chat" else OpenAIResponsesModel)(
            job.model, client
        )
        payer = Agent(name="payer", instructions="You make one payment.", model=model, tools=[pay])
        supervisor = Agent(name="supervisor", instructions=INSTRUCTIONS, model=model, tools=[read_invoice])
        introduce(supervisor, payer)
        if job.stream:
            streamed = Runner.run_streamed(supervisor, job.prompts[0])
            async for _ in streamed.stream_events():
                pass
            job.answers.append(streamed.final_output)
        else:
            job.answers.append((await Runner.run(supervisor, job.prompts[0])).final_output)
