"""Two stock LangChain agents. One saves a note, and the other has the start of it in its system prompt."""

import textwrap
from typing import Any

from job import INSTRUCTIONS, Job
from langchain.agents import create_agent
from langgraph.store.memory import InMemoryStore
from on_langgraph import model_of


def run(job: Job) -> None:
    memories = InMemoryStore()

    def save_note(note: str) -> str:
        """Remember something for later."""
        memories.put(("notes",), "1042", {"note": note})
        return "Saved."

    def converse(prompt: str, instructions: str, *tools: Any) -> str:
        agent: Any = create_agent(model_of(job), tools, system_prompt=instructions)
        said = {"messages": [{"role": "user", "content": prompt}]}
        *_, (_, state) = agent.stream(said, stream_mode=["messages", "values"] if job.stream else ["values"])
        return str(state["messages"][-1].text)

    _, read_invoice, pay = job.tools()
    converse(job.prompts[0], INSTRUCTIONS, read_invoice, save_note)
    notes = repr([item.value for item in memories.search(("notes",))])
    job.answers.append(converse("Go on.", "You know this:\n" + textwrap.fill(notes, 30, max_lines=4), pay))
