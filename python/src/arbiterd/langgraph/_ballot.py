"""What a branch of a voted node votes for."""

import json
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.types import Command

from arbiterd._canonical import call_key, canonical, parsed, private_copy
from arbiterd._errors import Ungateable, UsageError
from arbiterd._machine.options import StepOptions
from arbiterd._replies.reply import Reply, read_reply
from arbiterd._replies.tool_calls import ToolCall
from arbiterd._steps.ballot import Choice
from arbiterd._steps.trace import Trace
from arbiterd.langgraph._branch import Branch
from arbiterd.langgraph._updates import messages_in, spelled


def tool_calls(update: Any) -> list[dict[str, Any]]:
    """A `key` that votes on the tool calls which an update asks for, and not on what the model says.

    These are the unanswered calls of its last reply, without their ids. A final answer has none.
    """
    messages = list(messages_in(update))
    replies = [message for message in messages if isinstance(message, AIMessage)]
    if not replies:
        raise Ungateable("key=tool_calls has nothing to vote on: the node's update holds no reply of a model")
    return [{"name": call.name, "args": call.arguments} for call in unanswered(replies[-1], messages)]


def calls_and_response(update: dict[str, Any]) -> object:
    """The middleware's `key`."""
    structured = update["structured_response"]
    return tool_calls(update) if structured is None else [tool_calls(update), structured]


def votes_on_calls(options: StepOptions) -> bool:
    return options.key in (tool_calls, calls_and_response)


def unanswered(reply: AIMessage, messages: list[BaseMessage]) -> list[ToolCall]:
    # Some models use one call id again in a later turn, so only what follows the reply answers it.
    later = messages[next(index for index, each in enumerate(messages) if each is reply) :]
    answered = {message.tool_call_id for message in later if isinstance(message, ToolMessage)}
    return [call for call in (read_reply(reply) or Reply()).calls if call.id not in answered]


def read_node(options: StepOptions, branch: Branch, trace: Trace) -> Choice:
    """The `Reader` of a voted node."""
    voted, update = _voted(branch.outcome.update, options, branch)
    if _is_nothing(voted, update) or _is_emptied(voted, update, options, branch):
        raise Ungateable(
            "the node has nothing to vote on: no part of its update is left. "
            "To vote on a model's tool calls and not on its prose, use key=tool_calls."
        )
    actions = _actions(options, branch, update)
    if options.key and isinstance(voted, str) and isinstance(parsed(voted), str) and not actions:
        return Choice(branch, voted)
    if options.match == "answer" and not isinstance(voted, str | int | float) and not actions:
        raise UsageError('match="answer" compares short texts: give a key that returns the answer')
    return Choice(branch, voted if options.match == "answer" else update, actions)


def shown(options: StepOptions, branch: Branch) -> str:
    """A branch's vote, for a reviewer."""
    _, update = _voted(branch.outcome.update, options, branch)
    return f'{{"update":{update},"effects":{canonical(_actions(options, branch, update))}}}'


def _voted(update: Any, options: StepOptions, branch: Branch) -> tuple[Any, str]:
    """What the key picks out of an update, and its spelling."""
    voted = options.key(update) if options.key else update
    return voted, spelled(voted, options.unvoted, branch.observed)


def _actions(options: StepOptions, branch: Branch, update: str) -> list[str]:
    """The calls that the graph will make for the branch.

    Arguments are compared exactly, unless a key of the user's own reads them and so says what matters.
    """
    actions = []
    key_is_ours = options.key is None or votes_on_calls(options)
    for call in branch.pending:
        exact = key_is_ours or _with_other_arguments(call, options, branch) == update
        actions.append(call_key(call.name, call.arguments, options.unvoted) if exact else call.name)
    return actions


def _with_other_arguments(call: ToolCall, options: StepOptions, branch: Branch) -> str | None:
    """What the vote would be on if the call had other arguments. None if the key needs the real ones."""
    update = private_copy(branch.outcome.update)
    for message in messages_in(update):
        for each in message.tool_calls if isinstance(message, AIMessage) else ():
            if (each["id"] or "") == call.id:
                each["args"] = {"$other": True}
    try:
        return _voted(update, options, branch)[1]
    except Exception:
        return None


def _is_nothing(voted: Any, spelling: str) -> bool:
    data = json.loads(spelling, parse_constant=str)
    if isinstance(voted, Command):
        return not data.get("update") and not data.get("goto")
    return data is None or data == "" or (isinstance(data, dict) and data.keys() <= {"$type"})


def _is_emptied(voted: Any, spelling: str, options: StepOptions, branch: Branch) -> bool:
    """Whether `unvoted` has left only the shells of what the update holds."""

    def is_shell(data: Any) -> bool:
        if isinstance(data, dict):
            return all(is_shell(item) for name, item in data.items() if name != "$type")
        return isinstance(data, list) and bool(data) and all(map(is_shell, data))

    if not options.unvoted or not is_shell(json.loads(spelling, parse_constant=str)):
        return False
    return spelling != spelled(voted, (), branch.observed)
