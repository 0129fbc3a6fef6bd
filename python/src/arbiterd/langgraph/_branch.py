"""One run of a voted node, cut off from the graph until it wins."""

from collections.abc import Callable, Collection
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn, TypeVar, cast

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.store.base import Op, PutOp

from arbiterd._canonical import canonical, digest
from arbiterd._errors import Ungateable, UsageError
from arbiterd._steps.effects import Effect
from arbiterd._steps.trace import Trace
from arbiterd._target import Target
from arbiterd.langgraph._plan import Changes, Planned
from arbiterd.langgraph._request import ToolRequest
from arbiterd.langgraph._standin import StandIn
from arbiterd.langgraph._updates import rewritten, with_results

T = TypeVar("T")

_ADVICE = (
    "An effect runs only after COMMIT, so it must be a voted node's last act. Vote on each turn instead, and "
    "let the graph run the tools: arb.voted(call_model, key=tool_calls), or arb.middleware() in create_agent."
)


class Place(NamedTuple):
    """Where a model asked for a tool call."""

    reply: object
    position: int = 0
    after_effect: str = ""
    """The name of an effect that the same reply asked for earlier."""


class Held(NamedTuple):
    place: Place
    effect: Effect
    planned: Planned


@dataclass
class Branch:
    trace: Trace
    effect_names: Collection[str]
    take_changes: Callable[[], Changes] = Changes
    update: Any = None
    configurable: dict[str, Any] = field(default_factory=dict)
    places: dict[str, Place] = field(default_factory=dict)
    """By tool-call id."""
    observed: set[str] = field(default_factory=set)
    """Ids of the tool calls that are in its history or among its effects."""
    pending: list[Any] = field(default_factory=list)
    """The tool calls that its update asks the rest of the graph to make."""
    before_effects: Changes = field(default_factory=Changes)
    after_effects: Changes = field(default_factory=Changes)
    _held: list[Held] = field(default_factory=list)
    _stand_in_got_out: bool = False
    _model_was_told: bool = False
    _stale_read: bool = False

    @property
    def held(self) -> list[Held]:
        """Its effects in the order asked for, whichever thread of a ToolNode came first."""
        replies = list(dict.fromkeys(each.place.reply for each in self._held))
        return sorted(self._held, key=lambda each: (replies.index(each.place.reply), each.place.position))

    def hold(self, effect: Effect, request: ToolRequest) -> Planned:
        """Adds an effect to the vote."""
        with self.trace.open():
            if not self._held:
                self.before_effects += self.take_changes()
            repeats = sum(each.effect.key == effect.key for each in self._held)
            number = digest(f"{repeats}{effect.key}")[:8]
            text = f"{effect.name} is accepted as action {number}, and will be carried out after this step."
            planned = Planned(request, effect.key, text)
            self._held.append(Held(self._place(request.call_id), effect, planned))
            self.observed.update([request.call_id] if request.call_id else [])
        return planned

    def stand_in(self, planned: Planned) -> Any:
        """What the branch gets in place of an effect's result."""
        tool = planned.request.tool
        result = planned.request.answered(self._watched(planned.placeholder, tool.name))
        if isinstance(result, ToolMessage):
            if tool.handle_tool_error:
                result.status = cast(Any, self._watched("success", tool.name))
            if tool.response_format == "content_and_artifact":
                # In another letter case it is still noticed, but the content is never put in its place.
                result.artifact = self._watched(planned.placeholder.upper(), tool.name)
        return result

    def _watched(self, text: str, name: str) -> StandIn:
        def copied() -> None:
            self._stand_in_got_out = True

        def inspected() -> None:
            # Once a model has it, it is part of a conversation, and no tool call can follow in any case.
            if not self._model_was_told:
                self.stop(f"the node looks into the result of {name}, which has not run.")

        return StandIn(text, inspected, copied)

    def check_effect(self, name: str, arguments: object, call_id: str | None) -> None:
        """Stops the branch if a stand-in may have led to this call."""
        if not self._held:
            return
        asked = self.places.get(call_id or "")
        answered = {each.place.reply for each in self._held if each.planned.request.call_id in self.places}
        in_a_later_reply = asked is not None and bool(answered - {asked.reply})
        if (
            self._stand_in_got_out
            or in_a_later_reply
            or self._mentions(canonical(arguments, by_identity=True))
        ):
            self.stop(self._on_stand_in(name))

    def check_read(self, name: str, call_id: str | None) -> None:
        """Stops the branch if this call should see an effect, which has not run."""
        place = self._place(call_id)
        earlier = [each.effect.name for each in self._held if each.place.reply is not place.reply]
        if effect := place.after_effect or next(iter(earlier), ""):
            self.stop(f"{name} was called after {effect}, and would not see what {effect} does.")

    def note_prompt(self, prompt: object) -> None:
        if any(each.planned.request.call_id for each in self._held) or (
            self._held and self._mentions(repr(prompt))
        ):
            self._stand_in_got_out = self._model_was_told = True
        self._stale_read = False

    def note_response(self, response: object, *, counted: bool) -> None:
        for each in self.trace.sample(response, counted=counted):
            if each.calls and self._model_was_told:
                # A structured response may be a call too. LangChain would swallow an error raised here.
                self.trace.fail(Ungateable(f"{self._on_stand_in(each.calls[0].name)} {_ADVICE}"))
            reply, effect = object(), ""
            for position, call in enumerate(each.calls):
                self.places[call.id] = Place(reply, position, effect)
                self.observed.discard(call.id)  # Some models use a call's id again in a later turn.
                effect = effect or (call.name if call.name in self.effect_names else "")

    def note_unseen_call(self, response: object) -> None:
        """For a model whose prompt the adapter did not see."""
        self._stand_in_got_out = self._model_was_told = bool(self._held)
        self._stale_read = False
        self.note_response(response, counted=False)

    def note_store_use(self, op: Op) -> None:
        # An agent may read its memory for its closing message, but not pass an outdated value on.
        self._stale_read |= bool(self._held) and not isinstance(op, PutOp)

    def finish(self) -> None:
        if self._stale_read:
            self.stop(f"the node reads the store after {self._held[0].effect.name}, which may write to it.")
        if self._held:
            self.after_effects = self.take_changes()
            self._check_results_fit()
        else:
            self.before_effects += self.take_changes()

    def stop(self, what: str) -> NoReturn:
        self.trace.refuse(Ungateable(f"{what} {_ADVICE}"))

    def refuse(self, message: str) -> NoReturn:
        self.trace.refuse(UsageError(message))

    def _check_results_fit(self) -> None:
        """Stops the branch if a stand-in would be left over once the results are put in."""
        writes = self.after_effects.writes
        # A closing message may quote a stand-in as it likes.
        kept = rewritten(
            [self.update, [write.value for write in writes], self.after_effects.chunks],
            lambda part: [None] if isinstance(part, AIMessage) else None,
        )
        results = {each.planned.placeholder: ToolMessage("", tool_call_id="") for each in self._held}
        if self._mentions(
            repr([with_results(kept, results), [(write.namespace, write.key) for write in writes]])
        ):
            self.stop("the node keeps an effect's result in a form that cannot be filled in later.")

    def _on_stand_in(self, name: str) -> str:
        return f"{name} was asked for on a stand-in for the result of {self._held[0].effect.name}."

    def _place(self, call_id: str | None) -> Place:
        return self.places.get(call_id or "") or Place(object())

    def _mentions(self, text: str) -> bool:
        text = text.lower()
        return any(each.planned.placeholder.lower() in text for each in self._held)


current: ContextVar[Branch | None] = ContextVar("arbiterd_branch", default=None)


def sample(response: T) -> T:
    """Notes a response, or its id, from a model that is not called through LangChain, and returns it.

    Outside a voted node it only returns it.
    """
    if branch := current.get():
        branch.note_unseen_call(response)
    return response


def target(acted_on: Target) -> None:
    """Reports whom or what this branch would act on. Outside a voted node it does nothing."""
    if branch := current.get():
        with branch.trace.open():
            branch.trace.targets.append(acted_on)
