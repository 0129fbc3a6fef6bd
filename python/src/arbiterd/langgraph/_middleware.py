"""A vote on each model call of an agent that LangChain's create_agent has built."""

import dataclasses
from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import convert_to_messages
from langgraph.runtime import get_runtime

from arbiterd._canonical import canonical
from arbiterd._host import Host, off_loop
from arbiterd._replies.langchain import without_cache
from arbiterd._replies.unvoted import texts_in
from arbiterd._transport.settings import Settings
from arbiterd.langgraph._ballot import calls_and_response
from arbiterd.langgraph._caches import sampling
from arbiterd.langgraph._gate import Gate
from arbiterd.langgraph._options import NodeOptions, runnable
from arbiterd.langgraph._runs import here
from arbiterd.langgraph._updates import outline


class VoteOnToolCalls(AgentMiddleware[Any, Any]):
    """The agent's own ToolNode runs the calls that win."""

    def __init__(self, settings: Settings, options: NodeOptions) -> None:
        options.steps = dataclasses.replace(options.steps, key=options.steps.key or calls_and_response)
        self._settings, self._options = settings, options

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        def call_model(state: dict[str, Any]) -> dict[str, Any]:
            return _update(handler(_own(request, state)))

        return _response(self._gate(call_model)(_state(request), Host()))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        async def call_model(state: dict[str, Any]) -> dict[str, Any]:
            return _update(await handler(_own(request, state)))

        return _response(await off_loop(lambda host: self._gate(call_model)(_state(request), host)))

    def _gate(self, call_model: Callable[..., Any]) -> Gate:
        return Gate(self._settings, runnable(call_model), self._options)


def _state(request: ModelRequest[Any]) -> dict[str, Any]:
    # Other middleware may have asked a model which tools or which model to use. Only its words sway a vote.
    if (task := here().task) and task.heard:
        known = set(map(outline, request.state["messages"]))
        added = [each for each in request.messages if outline(each) not in known]
        # The agent's own instructions may hold a label such as "no" by chance.
        said = task.heard if added else texts_in(task.heard)
        prompt = canonical([request.system_message, added], by_identity=True)
        if not any(canonical(text)[1:-1] in prompt for text in map(str.strip, said) if text):
            task.heard = []
    return {"messages": request.messages, "state": request.state}


def _own(request: ModelRequest[Any], state: dict[str, Any]) -> ModelRequest[Any]:
    """The request with the branch's own messages, state, store and context, and with no cache."""
    model = without_cache(request.model) if sampling() else request.model
    return dataclasses.replace(request, model=model, runtime=get_runtime(), **state)


def _update(response: ModelResponse[Any]) -> dict[str, Any]:
    return {"messages": response.result, "structured_response": response.structured_response}


def _response(update: dict[str, Any]) -> ModelResponse[Any]:
    return ModelResponse(convert_to_messages(update["messages"]), update.get("structured_response"))
