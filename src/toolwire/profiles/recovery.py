"""Learns from a provider's refusal what a stale profile did not know."""

from collections.abc import Sequence

from toolwire.core.errors import BadRequestError, NotFoundError, ProviderError
from toolwire.core.json import dumps
from toolwire.core.messages import Message
from toolwire.core.notes import Note
from toolwire.profiles.models import model_data, override
from toolwire.profiles.profile import Evidence, Profile

_MAX_REFUSED_TURNS = 10_000


def turn_key(message: Message) -> int:
    """The same for a turn that is stored and read again, or sent again by a client."""
    return hash(dumps(message.parts))


def adaptation(
    profile: Profile, error: ProviderError, messages: Sequence[Message] = ()
) -> tuple[Profile, Note] | None:
    """A profile under which the refused request may pass, or None if nothing is left to try."""
    if not isinstance(error, BadRequestError | NotFoundError):
        return None
    message = str(error).lower()
    for known in model_data()["adaptations"]:
        signature = next((text for text in known["errors"] if text.lower() in message), None)
        if signature is None:
            continue
        rules = known.get("set", {}) | dict.fromkeys(known.get("unset", ()))
        for rule, added in known.get("add", {}).items():
            present = getattr(profile, rule)
            rules[rule] = [*present, *(item for item in added if item not in present)]
        # A bad signature is the fault of one conversation, and says nothing of the model.
        if known.get("refuses_turns"):
            turns = [turn_key(m) for m in messages if m.role == "assistant" and m.origin]
            keys = list(dict.fromkeys([*profile.refused_turns, *turns]))
            rules["refused_turns"] = keys[-max(_MAX_REFUSED_TURNS, len(turns)) :]
        adapted = override(profile, rules, Evidence("seen", error=signature))
        if any(getattr(adapted, rule) != getattr(profile, rule) for rule in rules):
            text = f"{profile.label} answered {signature!r}, so {known['so']}."
            return adapted, Note("adapted", known["level"], "", text)
    return None
