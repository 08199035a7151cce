"""Reading what is to be audited. Only `read_loaded` runs anything."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from toolwire.audit.cases import Entry, Reading, request_case, with_opening
from toolwire.audit.report import Place
from toolwire.core.errors import InputError
from toolwire.core.tools import Builtin, Declaration, ToolSource
from toolwire.dialects.detection import is_named_tool, payload_kind, tools_dialect
from toolwire.dialects.sdk_objects import finite, ignoring_unset, plain
from toolwire.execution.documents import read_document
lazy from toolwire.audit.python_source import read_python, read_python_files
lazy from toolwire.client.prompts import as_declaration
lazy from toolwire.execution.loading import load_tools

#: Where logs and the providers' batch files keep a request, and JSON-RPC a list of tools.
_WRAPPERS = ("request", "body", "params", "result")
_CONTENT_FIELDS = frozenset({"name", "tools", "messages", "contents", "input"})
_CHOICE_FIELDS = frozenset({"tool_choice", "toolConfig", "tool_config"})
_SERVER_TABLES = frozenset({"mcpServers", "servers", "mcp_servers"})
_NOT_YOURS = frozenset({"site-packages", "node_modules", "venv"})
_ATTRIBUTE = re.compile(r"(?i)(.+\.py|\w[\w.]*):[^\W\d][\w.]*")
_NAME = re.compile(r"""\bname["']?\s*[:=]\s*["']?([^"',\r\n]+)|\bdef\s+(\w+)""")


def read_source(source: Any) -> Reading:
    """A file, a folder of Python files, a payload, or tools that are already in memory."""
    if not isinstance(source, str | os.PathLike):
        is_data = isinstance(source, dict) or (
            isinstance(source, list | tuple) and all(isinstance(one, dict) for one in source)
        )
        if is_data:
            return _read_data(finite(ignoring_unset(plain, source)), None, "")
        return read_loaded(source)
    name = os.fspath(source)
    path = Path(name).expanduser()
    if _ATTRIBUTE.fullmatch(name) and not os.path.lexists(path):
        raise InputError(f"Reading {name} means running it. To do that, use --tools {name}.")
    if os.path.isdir(path) or path.suffix.lower() == ".py":  # noqa: PTH112 (it never raises)
        return read_python_files(name, _python_files(path)) if path.is_dir() else read_python(name)
    return _read_data(read_document(name), "stdin" if name == "-" else name, _text(name))


def read_loaded(source: Any) -> Reading:
    """What `load_tools` gives for a name, or else a toolbox, a tool source, or tools."""
    file = None
    if isinstance(source, str | os.PathLike):
        file, source = os.fspath(source), load_tools(source)
        if _ATTRIBUTE.fullmatch(file):
            file = file.rpartition(":")[0]
    elif isinstance(source, ToolSource) and not hasattr(source, "__iter__"):
        source = source.list_tools()
    elif isinstance(source, dict) or not hasattr(source, "__iter__"):
        source = [source]
    lines = _lines(_text(file) if file else "")
    tools = finite([*map(as_declaration, source)])
    return Reading(loose=[_located(Entry(t, _bare(t), Place(file)), lines) for t in tools])


def _read_data(data: Any, file: str | None, text: str) -> Reading:
    reading, label = Reading(), file or "The payload"
    items = data if isinstance(data, list) else [data]
    rows = [number for number, row in enumerate(text.split("\n"), 1) if row.strip()]
    one_a_line = len(rows) == len(items)
    for index, item in enumerate(items):
        place = Place(file, rows[index] if one_a_line else None)
        try:
            _read_item(item, place, reading, f"/{index}" * isinstance(data, list))
        except InputError as error:
            record = f", item {index + 1}" if len(items) > 1 and not one_a_line else ""
            where = f"{label}, line {place.line}" if place.line and len(items) > 1 else label
            raise InputError(f"{where}{record}: {str(error).removeprefix(f'{place}: ')}") from None
    if not reading.cases and not reading.loose:
        why = f" {reading.findings[0][0].message}" if reading.findings else ""
        raise InputError(f"{label} holds no tools and no request.{why}")
    if not one_a_line:
        lines = _lines(text)
        reading.loose = [_located(entry, lines) for entry in reading.loose]
        if len(reading.cases) == 1:
            entries = [_located(entry, lines) for entry in reading.cases[0].entries]
            reading.cases = [replace(reading.cases[0], entries=entries)]
    return reading


def _read_item(item: Any, place: Place, reading: Reading, path: str) -> None:
    """One request, one list of tools, or one tool. A log holds null where it kept no request."""
    listed = bool(path)
    if wrapper := _wrapper(item):
        item, path = item[wrapper], f"{path}/{wrapper}"
    held = [] if item is None else item
    if isinstance(item, dict) and not is_named_tool(item, listed):
        if str(item.get("assistant_id")).startswith("asst_"):
            reading.in_thread(place)
        kind = _kind(item, listed)
        if kind == "request":
            reading.cases.append(request_case(item, place))
            return
        if key := next((key for key in ("tools", "functions") if key in item), None):
            held, path = item[key], f"{path}/{key}"
        wires = held if isinstance(held, list) else [held]
        if item.keys() & _CHOICE_FIELDS and (dialect := tools_dialect(wires)):
            reading.cases.append(request_case(with_opening(item, dialect), place, dialect))
            return
    if not isinstance(held, list):
        reading.loose += reading.declared(held, place, path)
        return
    for index, wire in enumerate(held):
        reading.loose += reading.declared(wire, place, f"{path}/{index}")


def _wrapper(item: Any) -> str | None:
    if not isinstance(item, dict) or item.keys() & _CONTENT_FIELDS:
        return None
    return next((key for key in _WRAPPERS if isinstance(item.get(key, ""), dict | None)), None)


def _kind(item: dict[str, Any], listed: bool) -> str:
    if item.keys() & _SERVER_TABLES and not item.keys() & _CONTENT_FIELDS:
        raise InputError("This lists MCP servers. To start them and read their tools, use --tools.")
    config = item.get("toolConfig")
    if "toolSpec" in item or (isinstance(config, dict) and "tools" in config):
        raise InputError("Bedrock's Converse format is not read. Give the tools in a dialect.")
    try:
        kind = "tools" if item.keys() == {"functions"} else payload_kind(item)
    except InputError:
        if not listed:
            raise
        return "tools"  # One bad member of a list is a finding, and the rest are audited.
    if kind == "reply":
        raise InputError("This is a model's reply. Audit the request that led to it.")
    return kind


def _python_files(folder: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(f for f in folders if f[0] != "." and f not in _NOT_YOURS)
        yield from (str(Path(parent, file)) for file in sorted(files) if file.endswith(".py"))


def _text(name: str) -> str:
    """Only to find lines by. A pipe cannot be read twice."""
    regular = name != "-" and os.path.isfile(Path(name).expanduser())  # noqa: PTH113
    return Path(name).expanduser().read_text("utf-8", "replace") if regular else ""


def _lines(text: str) -> dict[str, int]:
    """For each name that `text` gives to something, the first line where it does."""
    lines: dict[str, int] = {}
    line, position = 1, 0
    for match in _NAME.finditer(text):
        line += text.count("\n", position, match.start())
        position = match.start()
        lines.setdefault((match[1] or match[2]).strip(), line)
    return lines


def _located(entry: Entry, lines: dict[str, int]) -> Entry:
    line = lines.get(entry.tool.name) if isinstance(entry.tool, Declaration) else None
    return replace(entry, place=replace(entry.place, line=line))


def _bare(tool: Declaration | Builtin) -> dict[str, Any]:
    if isinstance(tool, Builtin):
        return tool.data or {}
    return {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
