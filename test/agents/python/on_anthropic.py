"""The tool runner of Anthropic's SDK."""

from typing import Any

from anthropic import Anthropic, beta_tool
from job import INSTRUCTIONS, Job


def run(job: Job) -> None:
    tools = [beta_tool(tool) for tool in job.text_tools()]
    history: list[Any] = []
    with Anthropic(base_url=job.base_url, api_key=job.key) as client:
        for prompt in job.prompts:
            history.append({"role": "user", "content": prompt})
            runner: Any = client.beta.messages.tool_runner(
                model=job.model,
                max_tokens=1024,
                system=INSTRUCTIONS,
                messages=list(history),
                tools=tools,
                stream=job.stream,
            )
            for turn in runner:
                message = turn.get_final_message() if job.stream else turn
                history.append({"role": "assistant", "content": message.content})
                if results := runner.generate_tool_call_response():
                    history.append(results)
            job.answers.append("".join(block.text for block in message.content if block.type == "text"))
