"""The requests and tools that a Python file spells out, and what it leaves to run time."""

import ast
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from toolwire.audit.assumptions import assumptions, dotted
from toolwire.audit.cases import Case, Entry, Reading, request_case, with_opening
from toolwire.audit.catalogue import SOURCE, finding
from toolwire.audit.literals import Literals, Unreadable, last_name
from toolwire.audit.report import Place
from toolwire.core.errors import InputError
from toolwire.core.json import JSON
from toolwire.core.tools import Declaration, Dialect
from toolwire.execution.documents import read_file

_SDK_CALLS: dict[str, Dialect] = {
    r"(completions|ChatCompletion)\.(a?create|parse|stream)|litellm\.a?completion": "openai-chat",
    r"responses\.(create|parse|stream)": "openai-responses",
    r"messages\.(create|parse|stream)": "anthropic",
    r"generate_content(_stream|_async)?|chats\.create|GenerativeModel": "gemini",
}
_SCHEMA_FIELDS = frozenset(
    {"parameters", "input_schema", "inputSchema", "parameters_json_schema", "parametersJsonSchema"}
)
#: The `type` of a built-in tool, where nothing else is likely to be called so.
_BUILTIN = re.compile(r"[a-z_]+_20\d{6}|computer_use_preview|code_interpreter|file_search")
_TOOL_FIELDS = ("tools", "functions")
#: Fields that matter by being there, whatever their value.
_POINTERS = frozenset({"previous_response_id", "conversation", "cached_content"})
#: Fields whose value decides what the audit finds.
_DECISIVE = frozenset({"tool_choice", "tool_config", "parallel_tool_calls", "config", None})
#: An SDK's own options, and the conversation, which a script seldom spells out.
_SKIPPED = re.compile(
    r"messages|input|contents|history|timeout|betas|extra_\w+|http_options|automatic_\w+"
)
#: What the Gemini SDK's `config` holds beside the generation settings.
_BESIDE_SETTINGS = frozenset({"tools", "tool_config", "cached_content", "safety_settings"})


def read_python(file: str) -> Reading:
    """What `file` declares and assumes. It is parsed and never run."""
    reading = _read(file)
    if reading == Reading():
        message = "It holds no tool declaration and no SDK call that can be read."
        found = finding("unread-code", "warning", message, Place(file), SOURCE, path=file)
        reading.findings.append((found, None))
    return reading


def read_python_files(folder: str, files: Iterable[str]) -> Reading:
    """As `read_python`, where most files have nothing to do with models."""
    reading = Reading()
    for file in files:
        try:
            reading.extend(_read(file))
        except InputError as error:
            found = finding("unread-code", "warning", str(error), Place(file), SOURCE, path=file)
            reading.findings.append((found, None))
    if reading == Reading():
        raise InputError(f"No Python file in {folder} declares a tool or calls a model's SDK.")
    return reading


def _read(file: str) -> Reading:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(read_file(file), file)
        return _Script(file, Literals(tree)).read()
    except SyntaxError as error:
        line = f", line {error.lineno}" if error.lineno else ""
        raise InputError(f"{file}{line}: this is not valid Python ({error.msg}).") from None
    except RecursionError, MemoryError:
        raise InputError(f"{file} is nested too deeply to read. Simplify it.") from None
    except InputError:
        raise
    except (OverflowError, ValueError) as error:
        raise InputError(f"{file} cannot be read: {error}.") from None


class _Script:
    def __init__(self, file: str, literals: Literals) -> None:
        self._file, self._literals = file, literals
        self._reading = Reading()
        #: The nodes of the declarations that have been read.
        self._taken: set[ast.AST] = set()

    def read(self) -> Reading:
        nodes = self._literals.nodes
        for node in nodes:
            if isinstance(node, ast.Call) and (dialect := self._sdk_call(node)):
                self._request(node, dialect)
            for decorator in getattr(node, "decorator_list", ()):
                if last_name(getattr(decorator, "func", decorator)).endswith("tool"):
                    self._unread(decorator, "A decorator declares this tool")
        for node in nodes:
            self._stateful(node)
        # A file may spell one tool twice, for two providers, so only a list's members can clash.
        groups: dict[object, list[Entry]] = {}
        names: dict[str, int] = {}
        for node in nodes:
            if node not in self._taken and isinstance(node, ast.expr) and self._declares(node):
                holder = self._literals.parents[node]
                for entry in self._tool(node):
                    name = getattr(entry.tool, "name", "")
                    names[name] = names.get(name, 0) + 1
                    in_list = isinstance(holder, ast.List | ast.Tuple)
                    groups.setdefault(holder if in_list else names[name], []).append(entry)
        self._reading.cases += [Case(group, group[0].place) for group in groups.values()]
        self._reading.findings += assumptions(self._file, self._literals)
        return self._reading

    def _sdk_call(self, call: ast.Call) -> Dialect | None:
        name = dotted(call.func)
        for pattern, dialect in _SDK_CALLS.items():
            if re.search(rf"\b(?:{pattern})$", name):
                # Other libraries have a `messages.create` too.
                given = {key for key, _ in self._literals.fields(call)}
                return dialect if given & {"model", "tools", "contents", None} else None
        return None

    def _request(self, call: ast.Call, dialect: Dialect) -> None:
        given = list(self._literals.fields(call))
        settings = set()
        for key, node in list(given):
            if key == "config" and self._literals.is_record(node):
                given.remove((key, node))
                given += (inner := list(self._literals.fields(node)))
                settings = {key for key, _ in inner} - _BESIDE_SETTINGS
        entries: list[Entry] = []
        fields: JSON = {}
        known = len(self._reading.findings)
        for key, node in given:
            if key in _TOOL_FIELDS:
                entries += [e for item in self._literals.items(node) for e in self._tool(item)]
            elif key != "system_instruction" and not _SKIPPED.fullmatch(key or ""):
                home = fields.setdefault("generationConfig", {}) if key in settings else fields
                home |= self._field(key, node)
        complete = known == len(self._reading.findings)
        try:
            case = request_case(with_opening(fields, dialect), self._place(call), dialect)
        except InputError as error:
            found = finding("unread-code", "warning", str(error), self._place(call), SOURCE)
            self._reading.findings.append((found, None))
            case = Case((), self._place(call))
        case = replace(case, entries=entries)
        self._reading.cases.append(case if complete else _choosable(case))

    def _stateful(self, node: ast.AST) -> None:
        """Note a conversation on the server, even where its request cannot be read."""
        match node:
            case ast.Call(func) if ".beta.threads." in dotted(func):
                self._reading.in_thread(self._place(node))
            case ast.Subscript(_, ast.Constant("previous_response_id"), ast.Store()):
                self._chained(node)
            case ast.Dict() | ast.Call():
                value = dict(self._literals.fields(node)).get("previous_response_id")
                if value and getattr(self._literals.resolve(value), "value", True) is not None:
                    self._chained(node)

    def _chained(self, node: ast.expr) -> None:
        request = with_opening({"previous_response_id": "computed"}, "openai-responses")
        self._reading.cases.append(request_case(request, self._place(node)))

    def _field(self, key: str | None, node: ast.expr) -> JSON:
        with suppress(Unreadable):
            if key is not None:
                return {key: self._literals.value(node)}
        if key in _POINTERS:
            return {str(key): ast.unparse(node)}
        if key in _DECISIVE:
            self._unread(node, f"{key or 'Part of this request'} is computed")
        return {}

    def _declares(self, node: ast.expr) -> bool:
        """Whether `node` is a tool's declaration, with its envelope if it has one."""
        if isinstance(node, ast.Call) and "FunctionDeclaration" in dotted(node.func):
            return True
        if not isinstance(node, ast.Dict | ast.Call) or not self._literals.is_record(node):
            return False
        fields = dict(self._literals.fields(node))
        if _BUILTIN.fullmatch(str(getattr(fields.get("type"), "value", ""))):
            return True
        if "type" in fields and "function" in fields:
            fields = dict(self._literals.fields(fields["function"]))
        schemas = [self._literals.resolve(fields[key]) for key in _SCHEMA_FIELDS & fields.keys()]
        if "name" not in fields or not schemas or self._literals.is_record(fields["name"]):
            return False
        # Much else has a name and parameters.
        keys = {key for key, _ in self._literals.fields(schemas[0])}
        return bool(keys & {"type", "properties"}) or "description" in fields

    def _tool(self, node: ast.expr) -> list[Entry]:
        node = self._literals.resolve(node)
        fields = dict(self._literals.fields(node)) if self._literals.is_record(node) else {}
        if len(fields) == 1 and (group := fields.get("function_declarations")):
            return [e for item in self._literals.items(group) for e in self._tool(item)]
        self._take(node)
        try:
            wire = self._literals.value(node)
        except Unreadable as unknown:
            self._unread(unknown.node, "A tool declaration is computed")
            return []
        if isinstance(wire, dict) and "name" in wire and self._is_gemini(node):
            wire = {"functionDeclarations": [wire]}
        return [] if wire is None else self._reading.declared(wire, self._place(node))

    def _is_gemini(self, node: ast.expr) -> bool:
        holder = self._literals.parents.get(self._literals.parents[node])
        in_group = isinstance(holder, ast.keyword) and holder.arg == "function_declarations"
        return in_group or last_name(getattr(node, "func", node)) == "FunctionDeclaration"

    def _take(self, node: ast.expr) -> None:
        waiting: list[ast.AST] = [node]
        while waiting:
            if (found := waiting.pop()) not in self._taken:
                self._taken.add(found)
                waiting += ast.iter_child_nodes(found)
                if isinstance(found, ast.expr) and self._literals.is_record(found):
                    waiting.append(self._literals.resolve(found))

    def _unread(self, node: ast.expr, what: str) -> None:
        place = self._place(node)
        code = ast.unparse(node)
        message = f"{what}, so it was not audited: {code[:60]}{'...' if code[60:] else ''}"
        found = finding("unread-code", "warning", message, place, SOURCE, path=str(place))
        self._reading.findings.append((found, None))

    def _place(self, node: ast.expr) -> Place:
        return Place(self._file, node.lineno)


def _choosable(case: Case) -> Case:
    """`case`, with a blank in place of each unread tool that its choice needs."""
    choice = case.request.choice
    if choice is None:
        return case
    wanted = [choice.tool_name] if choice.tool_name else list(choice.allowed or ())
    known = {getattr(entry.tool, "name", None) for entry in case.entries}
    missing = [name for name in wanted if name not in known] or ([] if known else ["unread"])
    schema = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
    return replace(case, blanks=[Declaration(name, "", schema, False) for name in missing])
