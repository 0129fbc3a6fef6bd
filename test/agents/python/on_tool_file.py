"""Pydantic AI, with a tool that returns the invoice as a file and as further content."""

import asyncio

from job import INSTRUCTIONS, Job
from on_pydantic_ai import listen, model_of
from pydantic_ai import Agent, BinaryContent, ToolReturn


def run(job: Job) -> None:
    asyncio.run(converse(job))


async def converse(job: Job) -> None:
    def read_invoice(number: str) -> ToolReturn:
        """Read an invoice."""
        return ToolReturn(BinaryContent(job.invoice.encode(), media_type="text/plain"), content=[job.invoice])

    _, _, pay = job.tools()
    async with Agent(model_of(job), instructions=INSTRUCTIONS, tools=[read_invoice, pay]) as agent:
        result = await agent.run(job.prompts[0], event_stream_handler=listen if job.stream else None)
        job.answers.append(result.output)
