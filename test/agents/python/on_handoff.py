"""A supervisor of the OpenAI Agents SDK, which hands the whole conversation off to the other agent."""

import asyncio

from agents import Agent, handoff
from job import Job
from on_sub_agent import delegate


def run(job: Job) -> None:
    asyncio.run(delegate(job, add_handoff))


def add_handoff(supervisor: Agent, payer: Agent) -> None:
    supervisor.handoffs.append(handoff(payer, tool_name_override="ask_payer"))
