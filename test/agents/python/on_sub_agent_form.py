"""A supervisor whose task for the other agent is a form, which the OpenAI Agents SDK puts into a template."""

import asyncio
import functools

from job import Job
from on_sub_agent import add_as_tool, delegate
from pydantic import BaseModel


class Payment(BaseModel):
    amount: float
    account: str


def run(job: Job) -> None:
    asyncio.run(delegate(job, functools.partial(add_as_tool, parameters=Payment, include_input_schema=True)))
