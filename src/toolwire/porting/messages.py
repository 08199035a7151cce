"""Fits one message to a profile, whatever stands around it."""

from msgspec import Struct
from msgspec.structs import replace

from toolwire.core.errors import NotPortable
from toolwire.core.messages import (
    Media,
    Message,
    Opaque,
    Origin,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from toolwire.core.notes import Note
from toolwire.porting.calls import CallMap
from toolwire.porting.extras import dropped_fields, shared_part_fields
from toolwire.porting.media import fit_media, fits_in_result, is_shared, note_lost_name
from toolwire.porting.names import matcher
from toolwire.profiles.profile import Profile
from toolwire.profiles.recovery import turn_key

#: What must agree between a call and its result: the id, the name and whether it is free text.
PairKey = tuple[str, str, bool]
_SILENCE = (Text(""),)


class FittedMessage(Struct, gc=False):
    """What became of a message. It never refers to the message, which holds it as a memo."""

    #: Identifies the fitter that made it.
    maker: object
    #: None if the message goes as it is. There are two when media had to move out of it.
    messages: list[Message] | None
    #: Their paths are empty.
    notes: list[Note]
    #: Of its calls or results.
    pair_keys: list[PairKey]
    #: The ids of its calls, if all are legal and differ.
    ids: list[str] | None = None
    has_markers: bool = False
    adds_tools: bool = False
    #: Its first call lacks the signature that the target wants.
    unsigned: bool = False
    #: The calls that its results last answered, and the message with their names filled in.
    named: tuple[list[PairKey], Message] | None = None
    origin: Origin | None = None
    role: str = ""


class MessageFitter:
    """`stored` says that the provider keeps reasoning, which then needs no state of its own."""

    def __init__(self, profile: Profile, calls: CallMap, issuer: str | None, stored: bool) -> None:
        self.maker = object()
        self._as_it_is = FittedMessage(self.maker, None, [], [])
        self._profile, self._calls, self._issuer = profile, calls, issuer
        self._needed = None if stored else profile.reasoning_state
        self._legal_id = matcher(profile.id_pattern)
        self._refused = frozenset(profile.refused_turns)

    def owns(self, message: Message) -> bool:
        """Whether the target is the provider that the message's opaque state came from."""
        origin = message.origin
        return (
            origin is not None
            and origin.dialect == self._profile.dialect
            and origin.issuer in (None, self._issuer)
        )

    def fit(self, message: Message) -> FittedMessage:
        if len(message.parts) == 1 and type(only := message.parts[0]) is Text:
            has_more = message.extra or only.extra or only.cache
            if not has_more and only.text and not only.text.isspace():
                return self._as_it_is  # Most messages, and every target takes them.
        fit = FittedMessage(self.maker, None, [], [], origin=message.origin, role=message.role)
        own = self.owns(message)
        # Ids and signatures on other parts refer to the reasoning, so they stay or go with it.
        stateful = own and self._can_replay(message)
        parts: list[Part] = []
        moved: list[Part] = []
        changed = False
        for given in message.parts:
            if type(given) is not ToolResult and message.role == "tool":
                raise _misplaced(message)
            part = self._part(given, own, stateful, fit, moved)
            if type(part) is Media and not self._holds_media(message):
                part = self._move(part, fit, moved)
            changed = changed or part is not given
            if part is not None:
                parts.append(part)
        if stateful and self._profile.reasoning_state:
            changed |= _drop_unfollowed(parts, fit.notes)
        extra = message.extra
        if extra and not stateful:
            fit.notes += dropped_fields(extra, "")
            changed, extra = True, None
        if not message.parts and not extra:
            fit.notes.append(Note("empty-content", "rewritten", "", "An empty turn is left out."))
            changed = True
        if changed:
            kept = [Message(message.role, tuple(parts), message.origin, extra)] if parts else []
            fit.messages = [*kept, Message("user", tuple(moved))] if moved else kept
        if fit.pair_keys and message.role != "tool":
            if message.role != "assistant" or ToolResult in map(type, message.parts):
                raise _misplaced(message)
            ids = [key[0] for key in fit.pair_keys]
            legal = all(map(self._legal_id, ids))
            ids = list(filter(None, ids))
            fit.ids = ids if legal and len(set(ids)) == len(ids) else None
        return fit

    def _can_replay(self, message: Message) -> bool:
        refused = self._refused and turn_key(message) in self._refused
        if refused or not self._profile.replay_reasoning:
            return message.role != "assistant"
        needed = self._needed
        return not needed or all(
            part.data.get(needed) for part in message.parts if isinstance(part, Reasoning)
        )

    def _holds_media(self, message: Message) -> bool:
        return message.role == "user" or (
            message.role == "assistant" and self._profile.assistant_media
        )

    def _part(
        self, part: Part, own: bool, stateful: bool, fit: FittedMessage, moved: list[Part]
    ) -> Part | None:
        profile = self._profile
        if part.cache:
            fit.has_markers = True
        if type(part) is Reasoning:
            if stateful:
                return part
            fit.notes.append(_dropped_reasoning(f"{profile.label} cannot be sent it"))
            return None
        if part.extra and not stateful:
            kept, lost = None, part.extra
            if (
                fit.origin
                and fit.origin.dialect in profile.shared_fields
                and fit.role != "assistant"
            ):
                kept, lost = shared_part_fields(part, profile)
            fit.notes += dropped_fields(lost, "")
            part = replace(part, extra=kept or None)
        if type(part) is Text:
            return self._text(part, fit)
        if type(part) is ToolCall:
            part = self._calls.send(part, own, fit.notes)
            if profile.call_signature and not fit.pair_keys:
                fit.unsigned = profile.call_signature not in (part.extra or ())
            fit.pair_keys.append(
                (part.id, part.name if profile.result_names else "", part.free_text)
            )
            return part
        if type(part) is ToolResult:
            return self._result(part, own, fit, moved)
        if isinstance(part, Media):
            part = fit_media(part, profile, own or is_shared(part, fit.origin, profile), fit.notes)
            if isinstance(part, Media) and part.filename:
                note_lost_name(part, profile, fit.notes)
            return part
        fit.adds_tools = fit.adds_tools or bool(part.tools)
        return part if stateful or (own and part.essential) else self._opaque(part, fit)

    def _text(self, part: Text, fit: FittedMessage) -> Text | None:
        text = part.text
        if self._profile.blank_text or (text and not text.isspace()):
            return part
        # A signature may sit on empty text.
        if any(key[:1] != "_" and key != "citations" for key in part.extra or ()):
            return part
        if text:
            fit.notes.append(Note("blank-text", "rewritten", "", "Blank text is left out."))
        else:
            fit.notes.append(Note("empty-content", "rewritten", "", "Empty text is left out."))
        return None

    def _opaque(self, part: Opaque, fit: FittedMessage) -> Text | None:
        if part.essential:
            raise NotPortable(
                f"The conversation holds {part.essential}, which {self._profile.label} cannot "
                "read and cannot do without. Remove it, or stay with its provider.",
                feature=part.essential,
            )
        kind = part.data.get("type") or next(iter(part.data), "part")
        if part.text.strip():
            text = f"Another provider's {kind} is sent as text, less anything encrypted or binary."
            fit.notes.append(Note("opaque-as-text", "dropped", "", text))
            return Text(part.text, cache=part.cache)
        text = f"Another provider's {kind} is left out."
        fit.notes.append(Note("opaque-dropped", "dropped", "", text))
        return None

    def _result(
        self, result: ToolResult, own: bool, fit: FittedMessage, moved: list[Part]
    ) -> ToolResult:
        profile = self._profile
        parts: list[Text | Media | Opaque] = []
        # No output, or the empty string, is accepted, unlike an empty block or list of blocks.
        silent = result.parts in ((), _SILENCE) and "_form" not in (result.extra or ())
        for given in () if silent and not profile.blank_text else result.parts:
            part = self._part(given, own, own, fit, moved)
            if type(part) is Media and not fits_in_result(part, profile, result.is_error):
                part = self._move(part, fit, moved)
            if isinstance(part, (Text, Media, Opaque)):
                parts.append(part)
        if not parts and not profile.blank_text:
            parts.append(Text("The tool failed." if result.is_error else "(no output)"))
            code = "empty-result" if silent and not result.is_error else "empty-content"
            fit.notes.append(Note(code, "rewritten", "", "An empty result has a placeholder."))
        # Only a failure that the text does not already show needs saying.
        if result.is_error and not profile.error_flag and '"error_code"' not in result.text[:200]:
            parts = _as_error(parts)
            text = f"{profile.dialect} has no error flag, so the text says that the call failed."
            fit.notes.append(Note("error-in-text", "rewritten", "", text))
        if tuple(parts) != result.parts:
            result = replace(result, parts=tuple(parts))
        if result.name and (name := self._calls.legal_name(result.name)) != result.name:
            result = replace(result, name=name)
        name = result.name if profile.result_names else ""
        fit.pair_keys.append((result.call_id, name, result.free_text))
        return result

    def _move(self, media: Media, fit: FittedMessage, moved: list[Part]) -> Text:
        label = f"Attachment {len(moved) // 2 + 1}"
        moved += (Text(f"{label}, from the message above:"), media)
        text = f"{self._profile.label} takes no {media.mime_type} here, so a user turn holds it."
        fit.notes.append(Note("media-moved", "rewritten", "", text))
        return Text(f"[{label} is in the next user message.]")


def _misplaced(message: Message) -> NotPortable:
    return NotPortable(
        f"A part is misplaced in this {message.role} turn. Calls belong in the assistant's turn, "
        "and results alone in the turn after it.",
        feature="misplaced-call",
    )


def _drop_unfollowed(parts: list[Part], notes: list[Note]) -> bool:
    """Reasoning with an id is refused without the item that it led to, which has an id too."""
    count, followed = len(parts), False
    for index in reversed(range(count)):
        part = parts[index]
        if not isinstance(part, Reasoning):
            followed = not isinstance(part, Text) or "id" in (part.extra or {}).get("_item", ())
        elif not followed and "id" in part.data:
            del parts[index]
            notes.append(_dropped_reasoning("the item that it led to is missing"))
    return len(parts) < count


def _as_error(parts: list[Text | Media | Opaque]) -> list[Text | Media | Opaque]:
    first = parts[0] if parts else None
    if not isinstance(first, Text):
        return [Text("Error: the tool failed."), *parts]
    if "error" in first.text[:20].lower():
        return parts
    return [replace(first, text=f"Error: {first.text or 'the tool failed.'}"), *parts[1:]]


def _dropped_reasoning(why: str) -> Note:
    return Note("reasoning-dropped", "dropped", "", f"Reasoning is left out: {why}.")
