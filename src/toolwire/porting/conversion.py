"""`convert`: a request, a reply or a list of tools, in another provider's format."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from toolwire.core.errors import InputError, NotPortable
from toolwire.core.json import JSON, loads
from toolwire.core.notes import Note
from toolwire.core.replies import Reply
from toolwire.core.requests import Request
from toolwire.core.tools import DIALECTS, Builtin, Declaration, Tool, ToolSource
from toolwire.dialects.codec import codec
from toolwire.dialects.detection import payload_kind, read_tools, request_dialect, tools_dialect
from toolwire.dialects.extras import spelt
from toolwire.dialects.parsing import decode_own_request, parse
from toolwire.dialects.replies import is_own
from toolwire.dialects.sdk_objects import finite, ignoring_unset, plain
from toolwire.porting.extras import dropped_fields, unwritten_fields
from toolwire.porting.item_tools import as_items, items_as_calls
from toolwire.porting.names import matcher
from toolwire.porting.places import placed_in_reply, regrouping, relocated, relocated_refusal
from toolwire.porting.plan import Fitted, Plan
from toolwire.porting.prepared import copied, plan_for, prepared, within_limits, without
from toolwire.porting.replies import fit_reply, in_legacy_field
from toolwire.profiles.models import profile_for, target_profile, vendor_of
from toolwire.profiles.profile import Profile
from toolwire.schema.lowering import ADVISORY
lazy from toolwire.dialects.gemini.request import are_keywords

_OF_A_REQUEST = frozenset(
    {"model", "system", "tool_choice", "systemInstruction", "toolConfig", "generationConfig"}
    | {"system_instruction", "tool_config", "generation_config"}
)


@dataclass
class Converted:
    """`payload` shares nothing with what was given. `notes` lists each change to its meaning."""

    payload: Any
    notes: list[Note]
    #: The model that it was fitted to, for the dialects that name it in the URL.
    model: str | None = None
    _way_back: Callable[[Any], Converted] | None = field(default=None, repr=False, compare=False)

    def restore(self, reply: Any) -> Converted:
        """The target's `reply` in the source's dialect, with names and arguments as declared."""
        if self._way_back is None:
            raise InputError("Only a converted request or list of tools has a reply to restore.")
        return self._way_back(reply)


def convert(
    payload: Any, to: str, *, source: str | None = None, model: str | None = None
) -> Converted:
    """Rewrite a request, a reply or a list of tools for `to`: a dialect, or `provider:name`.

    `source` is the payload's dialect, which is detected if left out. Raises `NotPortable` for a
    feature that the target has no equivalent of, and `InputError` for a malformed payload.

    >>> tools = [{"name": "now", "description": "The time.", "input_schema": {"type": "object"}}]
    >>> convert(tools, "openai-responses").payload[0]["strict"]
    False
    """
    if not isinstance(to, str) or not (model is None or isinstance(model, str)):
        raise InputError("`to` and `model` are strings, such as 'anthropic' and a model's name.")
    profile = target_profile(to, model)
    if source is not None:
        codec(source)
    if type(payload) is not dict:
        if declared := finite(_own_tools(payload)):
            return _fit_tools(declared, declared, profile, profile.dialect)[1]
        payload = _read(payload)
    return ignoring_unset(_convert, payload, source, profile, to, model)


def _convert(
    payload: Any, source: str | None, profile: Profile, to: str, model: str | None
) -> Converted:
    try:
        kind = "reply" if isinstance(payload, (str, bytes)) else payload_kind(payload)
        if kind == "request":
            return _request(payload, source, profile, to, model)
        if kind == "tools":
            return _tools(copied(payload), profile, source)
        reply = parse(finite(within_limits(payload)), source)
        origin = reply.message.origin
        if origin and origin.dialect == profile.dialect and isinstance(payload, dict):
            return Converted(plain(payload), [], reply.model)
        return _reply(payload, reply, profile)
    except NotPortable:
        # Where the model was ours to choose, another of the dialect's may take the request.
        for name in profile.alternatives if kind == "request" and model is None else ():
            if name.startswith(f"{to}:"):
                with suppress(NotPortable, InputError, RecursionError):
                    return _request(payload, source, target_profile(name), to, None)
        raise
    except RecursionError:
        raise InputError("The payload is nested too deeply to convert.") from None


def _own_tools(payload: Any) -> list[Declaration | Builtin]:
    """The declarations in a toolbox or a list of `Tool`s, and none for any other payload."""
    if not isinstance(payload, list | tuple | ToolSource):
        return []
    tools = list(payload) if isinstance(payload, Iterable) else payload.list_tools()
    if not all(isinstance(one, Tool | Builtin) for one in tools):
        return []
    return [one.declaration if isinstance(one, Tool) else one for one in tools]


def _read(payload: Any) -> Any:
    if isinstance(payload, (str, bytes)):
        try:
            payload = loads(payload)
        except ValueError as error:
            if "data:" in str(payload) and "{" not in str(payload.lstrip()[:1]):
                return payload
            raise InputError(f"The payload is not JSON or an event stream: {error}") from None
    if not isinstance(payload, (dict, list)):
        payload = plain(payload)
    return list(payload) if isinstance(payload, tuple) else payload


def _request(
    payload: JSON, source: str | None, profile: Profile, to: str, model: str | None
) -> Converted:
    source = source or request_dialect(payload)
    reader = codec(source)
    notes: list[Note] = []
    if model is None and to in DIALECTS:
        named = payload.get("model") if isinstance(payload.get("model"), str) else None
        # A dialect's name begins with its vendor's.
        if source.split("-")[0] == to.split("-")[0] and (named or to == source):
            profile = profile_for(to, named)
        else:
            why = f"{named} was named for {source}, not {to}" if named else "No model was named"
            text = f"{why}, so the request is fitted to {profile.model}."
            notes.append(Note("model-chosen", "rewritten", "/model", text))
    request = None
    try:
        if source == profile.dialect:
            request = decode_own_request(payload := plain(within_limits(payload)), reader)
            fitted, body = _within_dialect(payload, request, profile, notes)
        else:
            request, plan, shared = prepared(payload, reader, profile)
            fitted, body, found = _fit(request, plan, shared)
            notes += found
            if request.stream and "stream" not in body:
                text = f"{profile.dialect} is asked for a stream by the URL, not in the body."
                notes.append(Note("stream-in-url", "rewritten", "/stream", text))
    except NotPortable as error:
        messages = request.messages if request else ()
        raise relocated_refusal(error, payload, messages, reader) from None
    except InputError:
        finite(payload)  # A codec that meets NaN does not know where it stands.
        raise
    if notes:
        notes = relocated(list(dict.fromkeys(notes)), payload, request.messages, reader)
    way_back = partial(_restore, fitted.plan, fitted, source, "functions" in request.spellings)
    return Converted(body, notes, profile.model, way_back)


def _fit(request: Request, plan: Plan, shared: bool = True) -> tuple[Fitted, JSON, list[Note]]:
    fitted, profile = plan.fit(request), plan.profile
    notes = [*plan.notes, *fitted.notes]
    if request.settings.max_tokens is None and (limit := fitted.request.settings.max_tokens):
        text = f"{profile.label} needs a limit on its output, so max_tokens is {limit}."
        notes.append(Note("max-tokens-added", "rewritten", "/settings/max_tokens", text))
    writer = codec(profile.dialect)
    if plan.tools and not plan.reads_tools(fitted.request):
        body = writer.encode_request(replace(fitted.request, tools=()))
        body["tools"] = plan.encoded_tools
    else:
        body = writer.encode_request(fitted.request)
    if shared:
        return fitted, to_builtins(body), notes
    entries, body[writer.MESSAGES_FIELD] = body[writer.MESSAGES_FIELD], None
    body = to_builtins(body)
    body[writer.MESSAGES_FIELD] = entries
    return fitted, body, notes


def _within_dialect(
    payload: JSON, request: Request, profile: Profile, notes: list[Note]
) -> tuple[Fitted, JSON]:
    """The payload as it came, unless the target would refuse that."""
    profile = _as_written(profile)
    if "openapi-schema" in request.spellings:
        profile = replace(profile, output_schema=profile.openapi_schema)
    if request.model and vendor_of(request.model) != vendor_of(profile.model):
        profile = replace(profile, replay_reasoning=False)
        text = f"The request was written for {request.model}, another vendor's model."
        notes.append(Note("model-changed", "rewritten", "/model", text))
    if profile.dialect == "gemini" and are_keywords(payload):
        text = "The SDK's keyword arguments are written as the body that they stand for."
        notes.append(Note("field-renamed", "rewritten", "/config" * ("config" in payload), text))
        extra = dict(request.extra or {})
        notes += dropped_fields(extra.pop("config", None), "/config")
        request = replace(request, extra=extra)
    fitted, body, found = _fit(request, plan_for(request, without(profile)))
    layout = regrouping(payload, body, profile)
    # These are lost only if something else has to change.
    unread = spelt(request.extra, "_unread") or ()
    changes = [n for n in found if n.code != "field-dropped" or n.path not in unread] + layout
    undone = body == payload and all(note.level == "rewritten" for note in changes)
    if not notes and (undone or not _are_needed(changes, profile)):
        # Some endpoints take the model in the URL, and then the body must not name it.
        in_url = "model" not in payload and any(key.endswith("_version") for key in payload)
        named = "model" in body and not in_url
        return fitted, {**payload, "model": profile.model} if named else payload
    finite(payload)  # Only a rewrite could lose such a number.
    if profile.prefix_bound and any(n.tool or n.path.startswith("/messages") for n in changes):
        fitted, body, found = _fit(request, plan_for(request, without(profile, "replay_reasoning")))
    notes += found + layout + unwritten_fields(request, found)
    return fitted, body


@lru_cache(64)
def _as_written(profile: Profile) -> Profile:
    """Within a dialect, what a payload leaves unsaid keeps the provider's meaning."""
    profile = replace(profile, strict_by_default=False, fields={})
    vendor = vendor_of(target_profile(profile.dialect).model)
    if profile.name != profile.dialect or vendor_of(profile.model) == vendor:
        return profile
    # Another vendor's server, whose rules its client knows better than we do.
    return replace(
        profile,
        strict_schema=profile.schema,
        id_pattern=".*" if matcher(profile.id_pattern)("") else ".+",
        media=".*",
        media_urls=".*",
        tolerated=profile.tolerated | {"respelt"},
    )


def _are_needed(notes: list[Note], profile: Profile) -> bool:
    """Whether any of the changes is more than a precaution."""
    harmless = ADVISORY | profile.tolerated
    return any(
        note.code not in harmless
        and not (note.tool is None and "/".join(note.path.split("/")[:2]) in harmless)
        for note in notes
    )


def _tools(payload: Any, profile: Profile, source: str | None) -> Converted:
    listed = isinstance(payload, list)
    source = source or tools_dialect(payload if listed else payload.get("tools") or [payload])
    same = listed and source == profile.dialect
    declared = read_tools(payload)
    rules = _as_written(profile) if same else profile
    plan, converted = _fit_tools(payload, declared, rules, source or profile.dialect)
    if not listed and "tools" in payload and not _OF_A_REQUEST.isdisjoint(payload):
        rest = ", ".join(key for key in payload if key != "tools")
        text = f"There are no messages, so only the tools are converted. Left out {rest}."
        converted.notes.append(Note("field-dropped", "dropped", "", text))
    spelt_right = same and all(tools_dialect([tool]) for tool in payload)
    if spelt_right and not _are_needed(list(plan.notes), profile):
        return Converted(payload, [], profile.model, converted._way_back)
    return converted


def _fit_tools(
    payload: Any, declared: Sequence[Declaration | Builtin], profile: Profile, source: str
) -> tuple[Plan, Converted]:
    try:
        plan = Plan(profile, declared)
    except NotPortable as error:
        raise relocated_refusal(error, payload, (), codec(source)) from None
    notes = relocated(plan.notes, payload, (), codec(source))
    if profile.strict_spelling and any(getattr(tool, "strict", False) for tool in plan.tools):
        text = f"Strict mode is set on the request: use the mode {profile.strict_spelling.upper()}."
        notes.append(Note("strict-unavailable", "relaxed", "", text))
    for name in plan.fields:
        text = f"These tools need the request field {name}. Convert a whole request to get it."
        notes.append(Note("field-dropped", "dropped", "", text))
    for tool in declared:
        if isinstance(tool, Declaration) and tool.extra:
            notes += dropped_fields(tool.extra.get("_unread"), "", tool.name)
    tools = plain(plan.encoded_tools)
    way_back = partial(_restore, plan, None, source, False)
    return plan, Converted(tools, notes, profile.model, way_back)


def _reply(
    given: Any,
    reply: Reply,
    profile: Profile,
    items: frozenset[str] = frozenset(),
    legacy: bool = False,
) -> Converted:
    notes = list(reply.notes)
    if not is_own(reply, profile.dialect):
        reply = items_as_calls(reply, notes)
    fitted = as_items(fit_reply(reply, profile, notes), items, notes)
    body = codec(profile.dialect).encode_reply(in_legacy_field(fitted, notes) if legacy else fitted)
    notes = placed_in_reply(list(dict.fromkeys(notes)), reply, given)
    return Converted(plain(body), notes, reply.model)


def _restore(plan: Plan, fitted: Fitted | None, source: str, legacy: bool, body: Any) -> Converted:
    if hasattr(body, "__next__"):
        body = list(body)
    reply = plan.restore(parse(finite(body), plan.profile.dialect), fitted)
    if reply.stop == "end":
        reply = plan.output.restated(reply)
    return _reply(body, reply, target_profile(source), plan.items, legacy)
