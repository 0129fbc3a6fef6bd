"""The tool calls in a reply, of every kind and in the model's order."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from arbiterd._replies.fields import field, kind_of, plain, unreadable

_FUNCTIONS = ("function", "function_call", "tool_call", "tool_use", "invalid_tool_call", "tool_call_chunk")
_FREE_TEXT = ("custom", "custom_tool_call")
_BUILT_IN = (
    "apply_patch_call",
    "computer_call",
    "local_shell_call",
    "mcp_approval_request",
    "shell_call",
    "tool_search_call",
    "video_metadata_call",
    "video_read_call",
)
_REMOTE = ("mcp_call", "mcp_tool_use", "mcp_server_tool_call")
# The provider has already run these by itself, on the way to its answer.
_HOSTED = (
    *_REMOTE,
    "clock_call",
    "code_execution_call",
    "code_interpreter_call",
    "file_search_call",
    "google_maps_call",
    "google_search_call",
    "image_generation_call",
    "program",
    "server_tool_call",
    "server_tool_call_chunk",
    "server_tool_use",
    "url_context_call",
    "web_search_call",
)
_CALL_ENDINGS = ("call", "calls", "_use", "_request")
_ARGUMENTS = ("args", "arguments", "input")
_RESULT_ENDINGS = ("_output", "_result", "_response")
_CALL_IDS = ("call_id", "tool_use_id", "tool_call_id", "approval_request_id", "toolUseId", "id")
_BOOKKEEPING = ("type", "status", "index", "created_by", "caller", "pending_safety_checks")


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: Any
    malformed: bool = False
    """The arguments should be JSON and are not, so `arguments` holds their text."""


def requested_calls(message: Any, blocks: Sequence[Any]) -> list[ToolCall]:
    """The calls that a reply asks its caller to make. A kind that is not known here is an error."""
    answered = {answered_id(block) for block in blocks} - {""}
    in_blocks = [_read(b) for b in map(_unwrapped, blocks) if _is_call(b) and _is_open(b, answered)]
    listed = list(_listed_calls(message))
    # LangChain has a call both in the content, which gives the order, and in a list, which is what runs.
    ordered = []
    for call in in_blocks:
        twin = next((each for each in listed if each.id == call.id), None)
        if twin is not None:
            listed.remove(twin)
        ordered.append(twin or call)
    return ordered + listed


def remote_calls(blocks: Sequence[Any]) -> list[tuple[ToolCall, Any]]:
    """The calls that the provider made to the caller's MCP servers, each with its result."""
    results = {answered_id(block): block for block in blocks}
    found = []
    for block in map(_unwrapped, blocks):
        if kind_of(block) in _REMOTE:
            call = _function(block, block)
            result = results.get(call.id, block)
            found.append((call, plain(field(result, "error", "output", "content", "result"))))
    return found


def is_tool_use(block: Any) -> bool:
    """Whether this is a call or the result of one."""
    block = _unwrapped(block)
    return _is_call(block) or is_hosted(block) or bool(answered_id(block))


def held_by(block: Any) -> Any:
    """What a prompt or a tool's result holds. Under a name that is not known here, all its members count."""
    content = field(block, "content", "parts", "output", "result", "response")
    return _members(block) if content is None else content


def _is_call(block: Any) -> bool:
    """Goes by the shape as well as the name, so that a new kind is not passed over."""
    kind = kind_of(block)
    # LangChain can merge a streamed call's fields into a text block. It lists the call as well.
    has_call_fields = kind != "text" and field(block, "call_id", *_ARGUMENTS) is not None
    return kind in _FUNCTIONS or kind.endswith(_CALL_ENDINGS) or (has_call_fields and not answered_id(block))


def is_hosted(block: Any) -> bool:
    return kind_of(block) in _HOSTED or field(block, "execution") == "server"


def answered_id(block: Any) -> str:
    """The id of the call that a block or item is the result of, or "" if it is no result."""
    if not kind_of(block).endswith(_RESULT_ENDINGS):
        return ""
    return str(field(block, *_CALL_IDS) or "")


def _is_open(block: Any, answered: set[str]) -> bool:
    return not is_hosted(block) and call_id_of(block) not in answered


def _unwrapped(block: Any) -> Any:
    """Gives a type to the calls that come inside a wrapper: LangChain's, Bedrock's and Gemini's."""
    if kind_of(block) == "non_standard":
        return field(block, "value")
    inner = None if kind_of(block) else field(block, "toolUse", "function_call", "functionCall")
    return block if inner is None else {"type": "tool_use", **plain(inner)}


def _listed_calls(message: Any) -> Iterator[ToolCall]:
    extra = field(message, "additional_kwargs")
    calls = [*(field(message, "tool_calls") or ()), *(field(message, "invalid_tool_calls") or ())]
    # LangChain completes JSON that a stream left open, so the chunks are looked at too.
    chunks = field(message, "tool_call_chunks") or ()
    cut = {call.id for call in (_function(chunk, chunk) for chunk in chunks) if call.malformed}
    for raw in calls or field(extra, "tool_calls") or ():
        call = _read(raw)
        free_text = isinstance(call.arguments, dict) and "__arg1" in call.arguments
        invalid = kind_of(raw) == "invalid_tool_call" or (call.id in cut and not free_text)
        yield call._replace(malformed=True) if invalid else call
    legacy = field(message, "function_call") or field(extra, "function_call")
    if legacy and not calls:
        yield _function(legacy, legacy)


def _read(call: Any) -> ToolCall:
    kind = kind_of(call) or "function"
    if kind in _FUNCTIONS:
        body = field(call, "function") or call
        nameless = field(body, "name") is None and kind not in ("invalid_tool_call", "tool_call_chunk")
        if nameless or (field(body, *_ARGUMENTS) is None and _holds_data(body)):
            raise unreadable(
                "a reply has a tool call whose name or arguments are in a format that is not read"
            )
        return _function(call, body)
    if kind in _FREE_TEXT:
        body = field(call, "custom") or call
        return ToolCall(call_id_of(call), _name_of(body), field(body, "input"))
    if kind in _BUILT_IN:
        return ToolCall(call_id_of(call), kind.removesuffix("_call"), _members(call))
    raise unreadable(f"a reply has a tool call of the unknown kind {kind!r}")


def _holds_data(call: Any) -> bool:
    return any(isinstance(item, dict) and item for item in _members(call).values())


def _members(block: Any) -> dict[str, Any]:
    """All that a call or a result holds, but for its ids and its state."""
    members = data if isinstance(data := plain(block), dict) else vars(block)
    return {name: item for name, item in members.items() if name not in (*_BOOKKEEPING, *_CALL_IDS)}


def _function(call: Any, body: Any) -> ToolCall:
    arguments = field(body, *_ARGUMENTS)
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments.strip() or "{}", strict=False)
        except (ValueError, RecursionError):
            return ToolCall(call_id_of(call), _name_of(body), arguments, malformed=True)
    return ToolCall(call_id_of(call), _name_of(body), {} if arguments is None else arguments)


def call_id_of(call: Any) -> str:
    return str(field(call, "call_id", "toolUseId", "id") or "")


def _name_of(body: Any) -> str:
    return ".".join(filter(None, (field(body, "namespace", "toolset_name"), field(body, "name"))))
