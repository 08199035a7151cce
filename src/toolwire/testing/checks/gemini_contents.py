"""The conversations that Gemini refuses."""

import re
from typing import Any

from toolwire.core.json import JSON
from toolwire.testing.checks.common import Refused, Version, objects, words
from toolwire.testing.checks.gemini_schemas import fields

_PART = words(
    "audioMetadata audioTranscription codeExecutionResult documentMetadata executableCode fileData "
    "functionCall functionResponse imageMetadata inlineData mediaProcessing mediaResolution "
    "partMetadata speechMetadata spreadsheetMetadata text thought thoughtSignature toolCall "
    "toolResponse videoMetadata"
)
_CALL = words("id name args partialArgs willContinue")
_RESPONSE = words("id name response parts scheduling willContinue")
_RESULT_MEDIA = r"image/(png|jpeg|webp)|application/pdf|text/.+"

Turn = tuple[str, list[JSON]]


def listed(value: Any) -> list[Any]:
    """A repeated field, which may also be written as its only element."""
    return value if isinstance(value, list) else [value] if value else []


def check_contents(contents: list[JSON], number: Version | None) -> None:
    if not contents:
        raise Refused("* GenerateContentRequest.contents: contents is not specified")
    turns: list[Turn] = []
    for index, content in enumerate(contents):
        role, parts = _read(content, f"contents[{index}]", number)
        if role == "model" and turns and turns[-1][0] == "model":
            turns[-1][1].extend(parts)
        else:
            turns.append((role, parts))
    if turns[0][0] == "model" and _held(turns[0][1], "functionCall"):
        raise Refused(
            "Please ensure that function call turn comes immediately after a user turn or after "
            "a function response turn."
        )
    for (_, before), (_, after) in zip([("", []), *turns], [*turns, ("", [])], strict=True):
        _check_pairs(_held(before, "functionCall"), _held(after, "functionResponse"))
    if number and number >= (3, 6) and turns[-1][0] == "model":
        raise Refused("Requests ending with a model turn are not supported.")
    if number and number >= (3, 0):
        _check_signed(turns)


def _held(parts: list[JSON], kind: str) -> list[JSON]:
    return [part[kind] for part in parts if kind in part]


def _read(content: JSON, at: str, number: Version | None) -> Turn:
    content = fields(content, words("role parts"), at)
    role, recent = content.get("role") or "user", bool(number and number >= (3, 6))
    if role not in ("user", "model") and (recent or role != "function"):
        raise Refused(f"Role '{role}' is not supported. Please use a valid role: user, model.")
    if not content.get("parts") and role != "model":
        raise Refused(f"* GenerateContentRequest.{at}.parts: contents.parts must not be empty.")
    parts: list[JSON] = []
    for index, wire in enumerate(listed(content.get("parts"))):
        here = f"{at}.parts[{index}]"
        part = fields(wire, _PART, here)
        if "functionCall" in part:
            _check_payload(fields(part["functionCall"], _CALL, here), "args", here)
        if "functionResponse" in part:
            _check_response(fields(part["functionResponse"], _RESPONSE, here), here, number)
        elif recent and parts and "functionResponse" in parts[-1]:
            raise Refused(f"{here}: only function responses may follow a function response.")
        parts.append(part)
    return role, parts


def _check_payload(holder: JSON, key: str, at: str) -> None:
    if not holder.get("name"):
        raise Refused(f"* GenerateContentRequest.{at}.name: Name cannot be empty.")
    if not isinstance(holder.get(key, {}), dict):
        raise Refused(f"Invalid value at '{at}.{key}' (type.googleapis.com/google.protobuf.Struct)")


def _check_response(response: JSON, at: str, number: Version | None) -> None:
    _check_payload(response, "response", at)
    media = [fields(blob) for part in response.get("parts", ()) for blob in fields(part).values()]
    if media and number and number < (3, 0):
        raise Refused("Multimodal function responses are not supported for this model.")
    for blob in media:
        if "data" in blob and not re.fullmatch(_RESULT_MEDIA, blob.get("mimeType", "")):
            raise Refused(f"Unsupported MIME type in function_response: {blob.get('mimeType')}")
    names = [blob.get("displayName") for blob in media]
    for value in objects(response.get("response")):
        if "$ref" in value and value["$ref"] not in names:
            raise Refused(
                f"The referenced name `{value['$ref']}` in function_response.response does not "
                "match to a display_name in the function_response.parts."
            )


def _check_pairs(calls: list[JSON], responses: list[JSON]) -> None:
    if responses and not calls:
        raise Refused(
            "Please ensure that function response turn comes immediately after a function call "
            "turn."
        )
    if len(calls) != len(responses):
        raise Refused(
            "Please ensure that the number of function response parts is equal to the number of "
            "function call parts of the function call turn."
        )


def _check_signed(turns: list[Turn]) -> None:
    """Only the steps since the user last spoke need signatures."""
    for role, parts in reversed(turns):
        if role != "model" and any("functionResponse" not in part for part in parts):
            return
        first = next((part for part in parts if "functionCall" in part), None)
        if first and not first.get("thoughtSignature"):
            raise Refused(
                "Function call is missing a thought_signature in functionCall parts. "
                f"Function: `{first['functionCall']['name']}`."
            )
