"""Fits a conversation to a profile. A message renders the same whatever is appended later."""

from collections.abc import Sequence
from operator import attrgetter, eq

from msgspec import Struct
from msgspec.structs import replace

from toolwire.core.errors import NotPortable
from toolwire.core.messages import Message, Opaque, Text
from toolwire.core.notes import Note
from toolwire.dialects.turns import leading
from toolwire.porting.messages import FittedMessage, MessageFitter
from toolwire.porting.pairing import Turn, named, pair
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


def ordinary_history(
    messages: Sequence[Message], profile: Profile, resumed: bool, notes: list[Note]
) -> History:
    """What `fit_history` gives for a conversation that `is_ordinary`."""
    fitted, calling = list(messages), []
    if profile.result_names or profile.call_signature:
        for at, message in enumerate(messages):
            if message.role == "tool":
                calling.append(at - 1)
                if profile.result_names:
                    fitted[at] = named(message, [call.name for call in messages[at - 1].calls])
        if calling and profile.call_signature:
            notes.append(_placeholder_note(messages[calling[-1] :], profile))
    if fitted and fitted[0].role == "user":
        return History(fitted, 0, False, False)
    history = History(fitted, leading(fitted), False, False)
    return history if resumed else _opened(history, messages, profile, notes)


def fit_history(
    messages: Sequence[Message],
    fitter: MessageFitter,
    profile: Profile,
    resumed: bool,
    notes: list[Note],
) -> History:
    """Messages that need no change are returned as they are, and each is examined only once."""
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
    instructions = sum(map(eq, systems, range(len(systems)), strict=False))
    if profile.late_system != "anywhere":
        for at in systems[instructions:]:
            _place_system(turns, at, profile, notes)
    if profile.call_signature:
        _note_placeholders(turns, profile, notes)
    history = History(pair(turns, profile, resumed, notes), instructions, has_markers, adds_tools)
    return history if resumed else _opened(history, messages, profile, notes)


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


def _opened(
    history: History, given: Sequence[Message], profile: Profile, notes: list[Note]
) -> History:
    """`history`, with a user turn at its start if the target needs one."""
    fitted, instructions = history.messages, history.instructions
    opener = fitted[instructions].role if len(fitted) > instructions else None
    if opener is None or (opener == "assistant" and profile.user_first):
        fitted.insert(instructions, _BEGIN)
        # An opening that was left out for being empty has its note already.
        if next((each.role for each in given if each.role != "system"), None) != "user":
            text = "The conversation must open with a user turn, so one is added."
            notes.append(Note("opening-added", "rewritten", "/messages", text))
    return history


def _note_placeholders(turns: list[Turn], profile: Profile, notes: list[Note]) -> None:
    for at in reversed(range(len(turns))):
        if (fit := turns[at][2]) and fit.unsigned:
            notes.append(_placeholder_note([turn[0] for turn in turns[at:]], profile))
            return


def _placeholder_note(since: Sequence[Message], profile: Profile) -> Note:
    """For the messages `since` the last unsigned call. Only a turn in progress needs signatures."""
    ended = "user" in map(attrgetter("role"), since)
    code = "earlier-signature-placeholder" if ended else "signature-placeholder"
    text = f"Calls that {profile.label} did not sign get its placeholder signature."
    return Note(code, "rewritten", "/messages", text)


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
