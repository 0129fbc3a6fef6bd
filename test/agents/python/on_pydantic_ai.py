"""Pydantic AI."""

import asyncio
from collections.abc import AsyncIterable

from job import INSTRUCTIONS, Job
from pydantic_ai import Agent, AgentStreamEvent, ModelMessage, RunContext
from pydantic_ai.models import Model
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

Agent.instrument_all(False)


def run(job: Job) -> None:
    asyncio.run(converse(job))


def model_of(job: Job) -> Model:
    if job.protocol == "messages":
        provider = AnthropicProvider(base_url=job.base_url, api_key=job.key)
        # With its default, which is large, it streams every call.
        return AnthropicModel(job.model, provider=provider, settings={"max_tokens": 1024})
    speaking = OpenAIChatModel if job.protocol == "chat" else OpenAIResponsesModel
    return speaking(job.model, provider=OpenAIProvider(base_url=job.base_url, api_key=job.key))


async def listen(_: RunContext[None], events: AsyncIterable[AgentStreamEvent]) -> None:
    async for _event in events:
        pass


async def converse(job: Job) -> None:
    history: list[ModelMessage] = []
    async with Agent(model_of(job), instructions=INSTRUCTIONS, tools=job.tools()) as agent:
        for prompt in job.prompts:
            result = await agent.run(
                prompt, message_history=history, event_stream_handler=listen if job.stream else None
            )
            history = result.all_messages()
            job.answers.append(result.output)
