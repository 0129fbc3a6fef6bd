"""The OpenAI Agents SDK."""

import asyncio
from typing import Any

from agents import (
    Agent,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    Runner,
    function_tool,
    set_tracing_disabled,
)
from job import INSTRUCTIONS, Job
from openai import AsyncOpenAI

set_tracing_disabled(True)


def run(job: Job) -> None:
    asyncio.run(converse(job))


async def converse(job: Job) -> None:
    async with AsyncOpenAI(base_url=job.base_url, api_key=job.key) as client:
        speaking = OpenAIChatCompletionsModel if job.protocol == "chat" else OpenAIResponsesModel
        agent = Agent(
            name="payer",
            instructions=INSTRUCTIONS,
            model=speaking(job.model, client),
            # This SDK sends a dict as Python prints it.
            tools=[function_tool(tool) for tool in job.tools()],
        )
        history: list[Any] = []
        for prompt in job.prompts:
            history.append({"role": "user", "content": prompt})
            if job.stream:
                result: Any = Runner.run_streamed(agent, history)
                async for _ in result.stream_events():
                    pass
            else:
                result = await Runner.run(agent, history)
            history = result.to_input_list()
            job.answers.append(result.final_output)
