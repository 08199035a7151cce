"""Fits a structured-output format to a profile, natively or in words."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from toolwire.core.json import dumps, loads
from toolwire.core.messages import Message, Text
from toolwire.core.notes import Note
from toolwire.core.replies import Reply
from toolwire.core.requests import OutputFormat
from toolwire.dialects.replies import with_text_as
from toolwire.porting.strictness import Lowering, lower_for
from toolwire.profiles.profile import Profile
from toolwire.schema.lowering import Lowered
from toolwire.schema.problems import Invalid


class FittedOutput(Struct, frozen=True):
    """The native `format`, or else the `words` that ask for it in the instructions."""

    format: OutputFormat | None = None
    words: str = ""
    lowered: Lowered | None = None

    def lift(self, value: Any) -> Any:
        return self.lowered.lift(value) if self.lowered else value

    def restated(self, reply: Reply) -> Reply:
        """`reply` with its text, if that is JSON, under the schema that was declared."""
        if self.lowered is None or self.lowered.identity:
            return reply
        try:
            text = Text(dumps(self.lift(loads(reply.text))).decode())
        except ValueError, Invalid:
            return reply
        return with_text_as(reply, text)


def lower_output(output: OutputFormat, profile: Profile, has_tools: bool) -> Lowering | None:
    """The first step, after which the schema competes with the tools' for strict budgets."""
    if output.schema is None or not _is_native(profile, has_tools):
        return None
    openapi = profile.openapi_schema if profile.openapi_schema == profile.schema else None
    strict = profile.strict_output or output.strict
    rules = profile.output_schema or openapi
    return lower_for(profile, output.schema, strict, "The output schema", rules)


def fit_output(
    output: OutputFormat,
    lowering: Lowering | None,
    profile: Profile,
    has_tools: bool,
    notes: list[Note],
) -> FittedOutput:
    if lowering and (lowering.strict or not profile.strict_output):
        lowered = lowering.lowered
        notes += [replace(note, path=f"/output{note.path}") for note in lowered.notes]
        if lowering.refusal and profile.strict_schema:
            code, why = lowering.refusal
            notes.append(Note(code, "relaxed", "/output", f"{why}, so the output is not strict."))
        schema = lowered.schema
        if output.description and not profile.output_description:
            words = [output.description, schema.get("description", "")]
            schema = {**schema, "description": "\n\n".join(filter(None, dict.fromkeys(words)))}
        native = replace(output, schema=schema, strict=lowering.strict)
        return FittedOutput(native, lowered=lowered)
    if output.schema is None and profile.json_mode and _is_native(profile, has_tools):
        return FittedOutput(output)
    text = f"{profile.label} cannot be held to this format here, so the instructions ask for it."
    notes.append(Note("output-in-words", "relaxed", "/output", text))
    words = ["Give your final answer as JSON alone, with no other text and no code fence."]
    if output.schema is not None:
        words.append(f"It must fit this JSON Schema: {dumps(output.schema).decode()}")
    return FittedOutput(words="\n".join(filter(None, [*words, output.description])))


def ask_for_json(
    messages: list[Message], output: OutputFormat, profile: Profile, notes: list[Note]
) -> None:
    """Say "JSON" where JSON mode needs the word: in the first user turn, which never changes."""
    at = next((index for index, one in enumerate(messages) if one.role == "user"), None)
    if output.schema is not None or not profile.json_mode_needs_word or at is None:
        return
    if "json" not in messages[at].text.lower():
        messages[at] = replace(messages[at], parts=(*messages[at].parts, Text("Answer in JSON.")))
        text = f"{profile.label} refuses JSON mode unless a message asks for JSON, so one now does."
        notes.append(Note("json-requested", "rewritten", "/output", text))


def _is_native(profile: Profile, has_tools: bool) -> bool:
    way = profile.structured_output
    return way == "always" or (way == "without-tools" and not has_tools)
