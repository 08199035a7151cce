"""Reading a JSON, JSON Lines or YAML file as plain data."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from toolwire.core.errors import InputError
from toolwire.core.json import loads
lazy from toolwire.execution.yaml_data import read_yaml

MAX_BYTES = 256 * 2**20


def read_document(path: str | os.PathLike[str]) -> Any:
    """The data in a file, or on stdin for `-`. JSON Lines and several YAML documents give a list.

    Without a known suffix, text that starts with a bracket is JSON or JSON Lines.
    """
    name = "stdin" if path == "-" else os.fspath(path)
    data = read_file(path)
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}, line {line}: this is not UTF-8. Save it as UTF-8.") from None
    if not text or text.isspace():
        raise InputError(f"{name} is empty.")
    if text.startswith("```"):
        raise InputError(f"{name}, line 1: this is a Markdown fence. Remove the lines with ```.")
    suffix = Path(name).suffix.lower()
    if suffix in (".jsonl", ".ndjson"):
        return _json(text, name, lines=True)
    if suffix == ".json" or (suffix not in (".yaml", ".yml") and text.lstrip()[0] in "{["):
        return _json(text, name, lines=False)
    return read_yaml(text, name)


def read_file(path: str | os.PathLike[str]) -> bytes:
    """The bytes of a file, or of stdin for `-`."""
    try:
        if path == "-":
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with Path(path).expanduser().open("rb") as file:
                data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB. Split it.")
    return data


def _json(text: str, name: str, *, lines: bool) -> Any:
    """One JSON value or, if its first line is a whole value, one on each line."""
    try:
        value = loads(text)
    except ValueError as error:
        whole = error
    else:
        # One line is one record, but a list or a pretty-printed value is just a misnamed file.
        return [value] if lines and not isinstance(value, list) else value
    values = []
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        try:
            if line.strip():
                values.append(loads(line))
        except ValueError as error:
            if lines or values:
                raise _bad_json(line, name, error, number) from None
            raise _bad_json(text, name, whole, None) from None
    return values


def _bad_json(text: str, name: str, error: ValueError, line: int | None) -> InputError:
    cause, column = str(error), None
    try:
        # Slower than our parser, but it knows the line and the column.
        json.loads(text, parse_constant=_not_a_number)
    except json.JSONDecodeError as located:
        cause, line, column = located.msg.removesuffix(" at"), line or located.lineno, located.colno
        if text.startswith(("//", "/*", "#"), located.pos):
            cause = "JSON has no comments"
        elif text[: located.pos + 1].rstrip("]}").rstrip().endswith(","):
            cause = "a comma with nothing after it"
    except InputError as constant:
        cause = str(constant)
    except ValueError, RecursionError:
        pass
    place = name + (f", line {line}" if line else "") + (f", column {column}" if column else "")
    return InputError(f"{place}: this is not valid JSON ({cause}).")


def _not_a_number(constant: str) -> None:
    raise InputError(f"JSON has no {constant}")
