"""The model of the task graph examples: a real one if OPENAI_MODEL names it, and otherwise a script."""

import os
import uuid
from collections.abc import Callable

from arbiterd import Recorder

Chat = Callable[[Recorder, str, str], str]
"""Gives the model a task and the text to do it on, and records the reply as a sample of the branch."""
Script = Callable[[str, str, int], str]
"""Answers a task, a text and the index of the branch that asks."""


def chat_model(script: Script) -> Chat:
    return _real(name) if (name := os.environ.get("OPENAI_MODEL")) else _scripted(script)


def _real(name: str) -> Chat:
    from openai import OpenAI

    client = OpenAI()

    def chat(recorder: Recorder, task: str, text: str) -> str:
        response = client.chat.completions.create(
            model=name, messages=[{"role": "system", "content": task}, {"role": "user", "content": text}]
        )
        return recorder.sample(response).choices[0].message.content or ""

    return chat


def _scripted(script: Script) -> Chat:
    def chat(recorder: Recorder, task: str, text: str) -> str:
        recorder.sample(f"scripted-{uuid.uuid4()}")
        return script(task, text, recorder.index)

    return chat
