"""Scripted LangChain models, and small graphs to put them in."""

import itertools
import uuid
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


class Model(BaseChatModel):
    """Its nth call gives the nth answer, the last one repeated. An answer may be a function of the prompt."""

    answers: list[Any]
    turns: Any = None

    def __init__(self, *answers, **fields):
        super().__init__(answers=list(answers), turns=itertools.count(), **fields)

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, *_, **__):
        return self

    def _generate(self, messages, *_, **__):
        answer = self.answers[min(next(self.turns), len(self.answers) - 1)]
        answer = answer(messages) if callable(answer) else answer
        message = answer if isinstance(answer, AIMessage) else AIMessage(answer)
        return ChatResult(generations=[ChatGeneration(message=message)])


def calling(name, **arguments):
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": str(uuid.uuid4())}])


class State(MessagesState):
    answer: Any


def graph_of(node, **options):
    return StateGraph(State).add_node("node", node).add_edge(START, "node").compile(**options)


def asking(model):
    return lambda state: {"answer": model.invoke("question").content}


def agent(model, tools):
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode(tools, handle_tool_errors=True))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile()


def by_turn(*moves):
    return Model(lambda messages: moves[sum(isinstance(m, AIMessage) for m in messages)](messages))
