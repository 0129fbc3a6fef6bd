"""LangChain's stock agent, whose middleware replaces the earlier messages with a summary."""

from typing import Any

from job import INSTRUCTIONS, Job
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from on_langgraph import model_of


def run(job: Job) -> None:
    summaries = SummarizationMiddleware(model_of(job), trigger=("messages", 5), keep=("messages", 2))
    agent: Any = create_agent(model_of(job), job.tools(), system_prompt=INSTRUCTIONS, middleware=[summaries])
    said = {"messages": [{"role": "user", "content": job.prompts[0]}]}
    if job.stream:
        *_, (_, state) = agent.stream(said, stream_mode=["messages", "values"])
    else:
        state = agent.invoke(said)
    job.answers.append(state["messages"][-1].text)
