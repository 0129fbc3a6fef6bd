"""The recipe for LangGraph's interrupt in docs/holds.md. A later job with the same key resumes its graph."""

from pathlib import Path
from typing import Any

from job import Job
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from openai import APIError

PAGE = (Path(__file__).parents[3] / "docs" / "holds.md").read_text(encoding="utf-8")
RECIPE: dict[str, Any] = {}
exec(PAGE.split("```python\n")[1].split("```")[0], RECIPE)
CHECKPOINTS = InMemorySaver()


def run(job: Job) -> None:
    address: dict[str, Any] = {"model": job.model, "base_url": job.base_url, "api_key": job.key}
    graph = RECIPE["build"](ChatOpenAI(**address, streaming=job.stream), job.tools(), CHECKPOINTS)
    [prompt] = job.prompts
    resumes: dict[str, Any] = {"yes": Command(resume=True), "no": Command(resume=False)}
    said = resumes.get(prompt, {"messages": [("user", prompt)]})
    try:
        state = graph.invoke(said, {"configurable": {"thread_id": job.key}})
    except APIError as error:
        job.answers.append(str(error.code))
        return
    if "__interrupt__" in state:
        job.answers.append("interrupted by " + state["__interrupt__"][0].value["hold_id"])
    else:
        last = state["messages"][-1]
        job.answers.append(last.text if last.type == "ai" else "")
