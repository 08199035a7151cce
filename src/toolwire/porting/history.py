"""Fits a conversation to a profile. A message renders the same whatever is appended later."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from toolwire.core.errors import NotPortable
from toolwire.core.messages import Message, Opaque, Text
from toolwire.core.notes import Note
from toolwire.dialects.turns import leading
from toolwire.porting.messages import FittedMessage, MessageFitter
from toolwire.porting.pairing import Turn, pair
from toolwire.profiles.profile import Profile

_BEGIN = Message("user", (Text("Begin."),))
GO_ON = "Continue."


class History(Struct):
    messages: list[Message]
    #: How many of them are the instructions.
    instructions: int
    has_markers: bool
    #: Whether parts add tools in mid-conversation.
    adds_tools: bool


def fit_history(
    messages: Sequence[Message],
    fitter: MessageFitter,
    profile: Profile,
    resumed: bool,
    notes: list[Note],
) -> History:
    """Messages that need no change are returned as they are, and each is examined only once."""
    if fitter.leaves_alone(messages):
        history = History(list(messages), leading(messages), False, False)
    else:
        history = _rewritten(messages, fitter, profile, resumed, notes)
    fitted, instructions = history.messages, history.instructions
    opener = fitted[instructions].role if len(fitted) > instructions else None
    if not resumed and (opener is None or (opener == "assistant" and profile.user_first)):
        fitted.insert(instructions, _BEGIN)
        notes += _opening_notes(messages)
    return history


def _rewritten(
    messages: Sequence[Message],
    fitter: MessageFitter,
    profile: Profile,
    resumed: bool,
    notes: list[Note],
) -> History:
    turns: list[Turn] = []
    systems: list[int] = []
    has_markers = adds_tools = False
    maker = fitter.maker
    for index, message in enumerate(messages):
        memo = message.__dict__
        fit: FittedMessage | None = memo.get("fit")
        if fit is None or fit.maker is not maker:
            try:
                fit = memo["fit"] = fitter.fit(message)
            except NotPortable as error:
                raise NotPortable(f"Message {index}: {error}", feature=error.feature) from None
        if fit.has_markers:
            has_markers = True
        if fit.adds_tools:
            adds_tools = True
        if fit.notes:
            notes += [replace(note, path=f"/messages/{index}") for note in fit.notes]
        if message.role == "system" and fit.messages != []:
            systems.append(len(turns))
        if fit.messages is None:
            turns.append((message, index, fit if fit.pair_keys else None))
        else:
            for each in fit.messages:
                turns.append((each, index, fit if fit.pair_keys and each.role != "user" else None))
    instructions = sum(at == count for count, at in enumerate(systems))
    if profile.late_system != "anywhere":
        for at in systems[instructions:]:
            _place_system(turns, at, profile, notes)
    if profile.call_signature:
        _note_placeholders(turns, profile, notes)
    return History(pair(turns, profile, resumed, notes), instructions, has_markers, adds_tools)


def ends_unanswerably(messages: Sequence[Message], profile: Profile) -> bool:
    """Whether the last turn is the assistant's, and the target will not go on from it."""
    if not messages or messages[-1].role != "assistant":
        return False
    last = messages[-1]
    # A turn that the provider paused while running its own tools goes back as it is.
    if any(isinstance(part, Opaque) for part in last.parts):
        return False
    return not profile.final_assistant_turn or (not profile.blank_text and last.text[-1:].isspace())


def with_instruction(history: History, words: str) -> None:
    """Add `words` to the end of the instructions."""
    messages, count = history.messages, history.instructions
    # Some chat templates read only the first system message.
    if (
        count
        and messages[count - 1].parts
        and isinstance(last := messages[count - 1].parts[-1], Text)
    ):
        parts = (*messages[count - 1].parts[:-1], replace(last, text=f"{last.text}\n\n{words}"))
        messages[count - 1] = replace(messages[count - 1], parts=parts)
    else:
        messages.insert(count, Message("system", (Text(words),)))
        history.instructions += 1


def _opening_notes(messages: Sequence[Message]) -> list[Note]:
    # An opening that was left out for being empty has its note already.
    if next((each.role for each in messages if each.role != "system"), None) == "user":
        return []
    text = "The conversation must open with a user turn, so one is added."
    return [Note("opening-added", "rewritten", "/messages", text)]


def _note_placeholders(turns: list[Turn], profile: Profile, notes: list[Note]) -> None:
    """Only the calls of the turn in progress are refused without one."""
    code = "signature-placeholder"
    for message, _, fit in reversed(turns):
        if message.role == "user":
            code = "earlier-signature-placeholder"
        elif fit and fit.unsigned:
            text = f"Calls that {profile.label} did not sign get its placeholder signature."
            notes.append(Note(code, "rewritten", "/messages", text))
            return


def _place_system(turns: list[Turn], at: int, profile: Profile, notes: list[Note]) -> None:
    message, index, _ = turns[at]
    after = turns[at + 1][0].role if at + 1 < len(turns) else "assistant"
    in_place = turns[at - 1][0].role != "assistant" and after in ("assistant", "system")
    if profile.late_system == "before-reply" and in_place:
        return
    parts = [
        replace(part, text=f"<system>\n{part.text}\n</system>") if isinstance(part, Text) else part
        for part in message.parts
    ]
    turns[at] = (Message("user", tuple(parts)), index, None)
    text = f"{profile.label} takes no system message here, so it is sent as marked user text."
    notes.append(Note("system-as-user", "rewritten", f"/messages/{index}", text))
