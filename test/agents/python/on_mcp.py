"""The OpenAI Agents SDK on MCP servers. With no prompt, it answers with each server's list of tools."""

import asyncio
import json
from contextlib import AsyncExitStack

from agents import Agent, OpenAIResponsesModel, Runner
from agents.mcp import MCPServer, MCPServerStdio
from job import Job
from openai import AsyncOpenAI


def run(job: Job) -> None:
    asyncio.run(work(job))


async def work(job: Job) -> None:
    async with AsyncExitStack() as stack:
        servers: list[MCPServer] = []
        for command, *arguments in job.servers:
            server = MCPServerStdio(
                {"command": command, "args": arguments}, client_session_timeout_seconds=120
            )
            servers.append(await stack.enter_async_context(server))
        if not job.prompts:
            for server in servers:
                tools = [tool.model_dump(mode="json") for tool in await server.list_tools()]
                job.answers.append(json.dumps({"tools": tools}))
            return
        client = await stack.enter_async_context(AsyncOpenAI(base_url=job.base_url, api_key=job.key))
        agent = Agent(name="editor", model=OpenAIResponsesModel(job.model, client), mcp_servers=servers)
        job.answers.append((await Runner.run(agent, job.prompts[0])).final_output)
