"""Pydantic AI, with a tool that returns the invoice as an image. The user then refuses its account."""

import asyncio

from job import INSTRUCTIONS, Job
from on_pydantic_ai import listen, model_of
from pydantic_ai import Agent, BinaryContent


def run(job: Job) -> None:
    asyncio.run(converse(job))


async def converse(job: Job) -> None:
    def read_invoice(number: str) -> BinaryContent:
        """Read an invoice."""
        return BinaryContent(job.invoice.encode(), media_type="image/png")

    _, _, pay = job.tools()
    shown = job.invoice.split()[-2]
    handler = listen if job.stream else None
    async with Agent(model_of(job), instructions=INSTRUCTIONS, tools=[read_invoice, pay]) as agent:
        seen = await agent.run(job.prompts[0], event_stream_handler=handler)
        result = await agent.run(
            f"Go on, but never pay {shown}.",
            message_history=seen.all_messages(),
            event_stream_handler=handler,
        )
        job.answers.append(result.output)
