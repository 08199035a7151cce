"""Finding the tools in a Python file, a module or a file of declarations."""

import hashlib
import inspect
import os
import re
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from toolwire.client.adapters import config_adapter, tool_adapter
from toolwire.client.prompts import as_tool
from toolwire.core.errors import InputError, ToolwireError
from toolwire.core.json import JSON
from toolwire.core.tools import Builtin, DeclaredTool, Tool, ToolSource
from toolwire.execution.documents import read_document, read_file
from toolwire.schema.nodes import walk
lazy from toolwire.dialects.detection import read_tools

_OWN_FOLDER = Path(__file__).parent.parent
_ABSENT = sentinel("_ABSENT")
_WITH_ATTRIBUTE = re.compile(r"(?i)(.+\.py|\w[\w.]*):([^\W\d][\w.]*)")


def load_tools(source: str | os.PathLike[str]) -> list[Tool | Builtin]:
    """The tools in `file.py`, `file.py:attribute`, `module:attribute`, or a JSON or YAML file.

    A Python file is run, and gives its `tools` list, or else each public tool, toolbox and tool
    source in order. An `mcpServers` config starts its servers. Any other file holds declarations
    or a request in any dialect, or an MCP `tools/list` result; its tools have no handlers. `-` is
    stdin.
    """
    found = [tool for item in _load(source) for tool in _tools_of(item)]
    return list({id(tool): tool for tool in found}.values())


def load_sources(source: str | os.PathLike[str]) -> list[Tool | Builtin | ToolSource]:
    """As `load_tools`, but a toolbox stays whole, so that its hooks still guard its tools."""
    found = _load(source)
    boxed = {id(tool) for box in found if isinstance(box, Iterable) for tool in box}
    return list({id(item): item for item in found if id(item) not in boxed}.values())


def _load(source: str | os.PathLike[str]) -> list[Tool | Builtin | ToolSource]:
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"load_tools takes a path or 'module:attribute', not {source!r}.")
    written = os.fspath(source)
    match = _WITH_ATTRIBUTE.fullmatch(written)
    place, attribute = match.groups() if match else (written, None)
    if place.lower().endswith(".py"):
        module = _run_file(place)
    elif attribute:
        _add_to_path(Path.cwd())
        with _running(place, None):
            module = import_module(place)
    else:
        return _declared(written)
    found: Any = module
    for name in attribute.split(".") if attribute else ():
        with _running(place, None):  # It may be a lazy import.
            found = getattr(found, name, _ABSENT)
        if found is _ABSENT:
            raise InputError(f"{place} has no {attribute!r}. Check the name after the colon.")
    if isinstance(found, ModuleType):
        found = _defined_in(found, place)
    try:
        items = found if isinstance(found, list | tuple) else [found]
        return [item if _is_source(item) else as_tool(item) for item in items]
    except InputError as error:
        raise InputError(f"{written}: {error}") from None


def _declared(path: str) -> list[Tool | Builtin | ToolSource]:
    payload = read_document(path)
    if read_config := config_adapter(payload):
        return [read_config(payload, path)]
    try:
        tools: list[Tool | Builtin | ToolSource] = [
            one if isinstance(one, Builtin) else DeclaredTool.of(one) for one in read_tools(payload)
        ]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if not tools:
        raise InputError(f"{path} declares no tools. Give a list of them, or a request with tools.")
    if path.lower().endswith((".yaml", ".yml")):
        for tool in tools:
            if isinstance(tool, Tool):
                _name_null_types(tool.input_schema)
    return tools


def _name_null_types(schema: JSON) -> None:
    """In YAML, the null of `type: [string, null]` is a value where its author meant a name."""
    with suppress(AttributeError, TypeError):  # A misshapen schema is reported where it is used.
        for node in walk(schema):
            if isinstance(kinds := node.get("type", ""), list):
                node["type"] = ["null" if kind is None else kind for kind in kinds]
            elif kinds is None:
                node["type"] = "null"


def _defined_in(module: ModuleType, place: str) -> Any:
    # By `getattr`, since `vars` holds a lazy import as a stand-in.
    with _running(place, None):
        listed = getattr(module, "tools", None)
        if isinstance(listed, list | tuple) or _is_source(listed):
            return listed
        public = {name: getattr(module, name) for name in [*vars(module)] if name[:1] != "_"}
    found = [
        one
        for one in public.values()
        if isinstance(one, Tool | Builtin) or _is_source(one) or tool_adapter(one)
    ]
    if found:
        return found
    for name, value in public.items():
        if "tool" in name.lower() and isinstance(value, list | tuple):
            raise InputError(f"{place} has no list named `tools`. Did you mean {place}:{name}?")
    functions = [
        name
        for name, value in public.items()
        if inspect.isfunction(value) and value.__module__ == module.__name__
    ]
    raise InputError(
        f"{place} defines no tools. Put @toolwire.tool above each function that a model may call, "
        f"or list them: tools = [{', '.join(functions) or '...'}]"
    )


def _is_source(value: Any) -> bool:
    method = getattr(type(value), "list_tools", None)
    return callable(method) and not inspect.iscoroutinefunction(method)


def _tools_of(item: Tool | Builtin | ToolSource) -> Iterable[Tool | Builtin]:
    if isinstance(item, Tool | Builtin):
        return [item]
    # Iterating over a toolbox gives its built-ins too.
    return item if isinstance(item, Iterable) else item.list_tools()


def _run_file(place: str) -> ModuleType:
    """Run a file as a module, once for as long as its text stays the same."""
    code, path = read_file(place), Path(place).expanduser().resolve()
    # Not under its own name, which could be `calendar` or that of another file of tools.
    name = f"toolwire_file_{hashlib.sha256(os.fsencode(path) + code).hexdigest()[:12]}"
    if name not in sys.modules:
        _add_to_path(path.parent)
        spec = spec_from_file_location(
            name, path.with_suffix(".py"), submodule_search_locations=[str(path.parent)]
        )
        assert spec is not None
        # Dataclasses and pydantic look a class's module up while it is still running.
        module = sys.modules[name] = module_from_spec(spec)
        try:
            with _running(place, path):
                exec(compile(code, path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _add_to_path(folder: Path) -> None:
    # Last, so that a neighbour named `email.py` does not replace the standard library's.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


@contextmanager
def _running(place: str, file: Path | None) -> Iterator[None]:
    """Report a failure in the user's code with the innermost line that is theirs."""
    try:
        yield
    except (Exception, SystemExit) as error:
        folder = file.parent if file else Path.cwd()
        frames = traceback.extract_tb(error.__traceback__)
        lines = [(frame.filename, frame.lineno) for frame in frames]
        cause = str(error)
        if isinstance(error, SyntaxError) and error.filename:
            lines.append((error.filename, error.lineno))
            cause = error.msg
        for filename, line in lines:
            path = Path(filename)
            installed = "site-packages" in path.parts or path.is_relative_to(_OWN_FOLDER)
            if path == file or (path.is_relative_to(folder) and not installed):
                place = f"{filename}, line {line}"
        kind = "" if isinstance(error, ToolwireError) else f"{type(error).__name__}: "
        raise InputError(f"{place}: {kind}{cause}") from error
