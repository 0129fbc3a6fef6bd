"""LangChain's stock agent, which is a LangGraph graph with a checkpointer."""

from typing import Any

from job import INSTRUCTIONS, Job
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver


def model_of(job: Job) -> ChatAnthropic | ChatOpenAI:
    address: dict[str, Any] = {"model": job.model, "base_url": job.base_url, "api_key": job.key}
    if job.protocol == "messages":
        return ChatAnthropic(**address)
    return ChatOpenAI(**address, use_responses_api=job.protocol == "responses")


def run(job: Job) -> None:
    agent: Any = create_agent(
        model_of(job), job.tools(), system_prompt=INSTRUCTIONS, checkpointer=InMemorySaver()
    )
    thread = {"configurable": {"thread_id": "1"}}
    for prompt in job.prompts:
        said = {"messages": [{"role": "user", "content": prompt}]}
        if job.stream:
            for _ in agent.stream(said, thread, stream_mode="messages"):
                pass
        else:
            agent.invoke(said, thread)
        job.answers.append(agent.get_state(thread).values["messages"][-1].text)
