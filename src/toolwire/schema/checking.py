"""Yes or no: whether a value satisfies a schema, or any piece of one."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

lazy import jsonschema_rs

from toolwire.core.errors import InputError
from toolwire.core.json import JSON, dumps, loads
from toolwire.schema import nodes
from toolwire.schema.nodes import Node
from toolwire.schema.patterns import strict_pattern
from toolwire.schema.wording import shorten

Test = Callable[[Any], bool]
_ROOT = "urn:toolwire:root"


class Checker:
    """Tests for the pieces of one normalised schema, each compiled when it is first needed."""

    def __init__(self, root: JSON) -> None:
        self.root = root
        self._registry: Any = None
        # The node is kept beside its test so that its id stays its own.
        self._tests: dict[tuple[int, tuple[str, ...]], tuple[JSON, Test]] = {}

    def accepts(self, node: Node, value: Any, only: tuple[str, ...] = ()) -> bool:
        """Whether `value` satisfies `node`, or `only` those of its keywords."""
        if isinstance(node, bool):
            return node
        key = (id(node), only)
        if key not in self._tests:
            piece = {k: node[k] for k in only if k in node} if only else node
            self._tests[key] = node, self.compile(piece)
        return self._tests[key][1](value)

    def compile(self, node: JSON) -> Test:
        """The test for `node`, whose references lead into the root. Nothing is ever fetched."""
        piece, refers = _portable(node)
        try:
            if refers and self._registry is None:
                resources = [(_ROOT, _portable(self.root)[0])]
                self._registry = jsonschema_rs.Registry(resources, draft=jsonschema_rs.Draft202012)
            return jsonschema_rs.Draft202012Validator(
                piece, validate_formats=True, offline=True, registry=self._registry
            ).is_valid
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            place = "".join(nodes.pointer("", step) for step in getattr(error, "instance_path", ()))
            cause = shorten(str(error).partition("\n")[0], 300)
            raise InputError(f"Schema at {place or '/'}: {cause}. Correct or remove it.") from None


def _portable(node: JSON) -> tuple[JSON, bool]:
    """A copy of `node` that can stand anywhere, and whether it refers to the root."""
    text = dumps(node)
    copy = {k: v for k, v in loads(text).items() if k not in ("$schema", "$id")}
    refers = False
    for found in nodes.walk(copy) if b'"$ref"' in text or b'"pattern' in text else ():
        if "$ref" in found:
            found["$ref"], refers = _ROOT + nodes.reference(unquote(found["$ref"][1:])), True
        if "pattern" in found:
            found["pattern"] = strict_pattern(found["pattern"])
        if table := found.get("patternProperties"):
            found["patternProperties"] = {strict_pattern(key): table[key] for key in table}
    return copy, refers


def matches(pattern: str, name: str) -> bool:
    """Whether a schema's regular expression finds a match in `name`."""
    return _pattern_test(pattern)(name)


@lru_cache(maxsize=256)
def _pattern_test(pattern: str) -> Test:
    return Checker({}).compile({"pattern": pattern})


def property_schemas(node: JSON, name: str, path: str = "") -> list[tuple[str, Node]]:
    """The schemas in `node` that judge its property `name`, after their paths."""
    found = [
        (nodes.pointer(f"{path}/patternProperties", pattern), schema)
        for pattern, schema in node.get("patternProperties", {}).items()
        if matches(pattern, name)
    ]
    if name in node.get("properties", ()):
        return [(nodes.pointer(f"{path}/properties", name), node["properties"][name]), *found]
    if not found and "additionalProperties" in node:
        return [(f"{path}/additionalProperties", node["additionalProperties"])]
    return found
