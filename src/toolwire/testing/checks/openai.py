"""The rules that OpenAI's two dialects share."""

import re
from collections.abc import Container
from typing import Any

from toolwire.core.json import JSON
from toolwire.testing.checks.common import Refused, Sent, Version, unknown, version, words
from toolwire.testing.checks.openai_schemas import problems

_TYPES: dict[type, str] = {str: "a string", list: "an array", dict: "an object"}
_EFFORTS = words("none minimal low medium high xhigh max")


def gpt(model: str) -> Version:
    """The model's version, where the o-series counts as 5.0, or 0.0 if it is not OpenAI's."""
    return version(r"^gpt-(\d)(?:\.(\d+))?", model) or (5 if re.match(r"o\d", model) else 0, 0)


def is_openai(model: str) -> bool:
    return gpt(model) > (0, 0)


def reasons(model: str) -> bool:
    return gpt(model) >= (5, 0) and not re.search("-chat|-search", model)


def need(parent: JSON, key: str, at: str, *kinds: type) -> Any:
    """The value of a required field. `at` is the parent's path, with its dot."""
    if parent.get(key) is None:
        raise Refused(f"Missing required parameter: '{at}{key}'.", "missing_required_parameter")
    if not isinstance(parent[key], kinds):
        expected = " or ".join(_TYPES[kind] for kind in kinds)
        raise Refused(f"Invalid type for '{at}{key}': expected {expected}.", "invalid_type")
    return parent[key]


def sized(parent: JSON, key: str, at: str, kind: type, most: int | None = None) -> Any:
    """The value of a required string or array, which is not empty or longer than `most`."""
    value = need(parent, key, at, kind)
    noun, one = _TYPES[kind].split()[1], _TYPES[kind]
    if not value:
        raise Refused(
            f"Invalid '{at}{key}': empty {noun}. Expected {one} with minimum length 1.",
            f"empty_{noun}",
        )
    if most and len(value) > most:
        raise Refused(
            f"Invalid '{at}{key}': {noun} too long. Expected {one} with maximum length {most}, "
            f"but got {one} with length {len(value)} instead.",
            f"{noun}_above_max_length",
        )
    return value


def one_of(value: Any, supported: Container[str], at: str) -> None:
    if not isinstance(value, str) or value not in supported:
        raise Refused(f"Invalid value for '{at}': {value!r} is not supported.", "invalid_value")


def only(fields: JSON, known: frozenset[str], at: str = "") -> None:
    if key := unknown(fields, known):
        raise Refused(f"Unknown parameter: '{at}{key}'.", "unknown_parameter")


def check_name(parent: JSON, at: str) -> None:
    if not re.fullmatch(r"[a-zA-Z0-9_-]+", sized(parent, "name", at, str, 128)):
        raise Refused(
            f"Invalid '{at}name': string does not match pattern. "
            "Expected a string that matches the pattern '^[a-zA-Z0-9_-]+$'.",
            "invalid_value",
        )


def check_function(function: JSON, at: str, model: str) -> None:
    """Compatible servers give `strict` meanings of their own."""
    check_name(function, at)
    if function.get("parameters") is not None:
        schema = need(function, "parameters", at, dict)
        for problem in problems(schema, strict=is_openai(model) and bool(function.get("strict"))):
            message = f"Invalid schema for function '{function['name']}': {problem}"
            raise Refused(message, "invalid_function_parameters")


def check_format(output: JSON, at: str, model: str) -> None:
    check_name(output, at)
    if output.get("strict") and is_openai(model):
        for problem in problems(need(output, "schema", at, dict), strict=True):
            message = f"Invalid schema for response_format '{output['name']}': {problem}"
            raise Refused(message, "invalid_json_schema")


def check_chosen(name: str, declared: Container[str]) -> None:
    if name not in declared:
        raise Refused(f"Tool choice '{name}' not found in 'tools' parameter.")


def check_file(file: JSON, at: str) -> None:
    data = file.get("file_data")
    if data is not None and not re.match("data:(?!audio/)", data):
        raise Refused(
            f"Invalid file data: '{at}file_data'. "
            "Expected a base64-encoded data URL with a valid file MIME type.",
            "invalid_value",
        )


def check_settings(sent: Sent, effort: str | None, at: str) -> None:
    """Check sampling and `effort`, which the dialect holds in the field `at`."""
    body, model, number = sent.body, sent.model, gpt(sent.model)
    if not 0 <= (body.get("temperature") or 0) <= 2:
        raise Refused("Invalid 'temperature': expected a value from 0 to 2.", "invalid_value")
    if not reasons(model):
        return
    if effort is not None:
        one_of(effort, _EFFORTS, at)
    if (
        (effort == "minimal" and number >= (5, 1))
        or (effort == "max" and (number < (5, 6) or "messages" in body))
        or (effort == "none" and re.search(r"-astra|6\.[12]-sol", model))
    ):
        message = f"Unsupported value: '{at}' does not support '{effort}' with this model."
        raise Refused(message, "unsupported_value")
    if effort == "none" or (effort is None and (5, 1) <= number <= (5, 4)):
        return
    for key in ("temperature", "top_p"):
        if body.get(key) not in (None, 1):
            message = f"Unsupported parameter: '{key}' is not supported with this model."
            raise Refused(message, "unsupported_parameter")
    if body.get("logprobs") or body.get("top_logprobs"):
        raise Refused("logprobs are not supported with reasoning models.", "unsupported_parameter")
