"""Reading any dialect of JSON Schema as draft 2020-12, within stated limits."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from toolwire.core.errors import InputError
from toolwire.core.json import JSON, dumps, loads
from toolwire.schema import nodes
from toolwire.schema.nodes import Node, pointer
from toolwire.schema.respelling import malformed, respell

MAX_BYTES = 2_000_000
MAX_DEPTH = 64
#: The most schemas that references may bring to bear on one value.
MAX_EXPANSION = 10_000

_BASE = "https://schema.invalid/"
_ANCHORS = ("$anchor", "$dynamicAnchor")
_NAMING = frozenset({"$id", "id", "$schema", "$recursiveAnchor", *_ANCHORS})
_DATA = ("const", "default", "enum", "example", "examples")


class Normal(NamedTuple):
    """A schema as 2020-12, in which every `$ref` is a JSON Pointer from the root."""

    schema: JSON
    #: For each node's path, where it stood in the declared schema.
    origins: dict[str, str]
    #: The declared path and the keyword of everything that was spelt another way.
    respelt: list[tuple[str, str]]


def normalise(schema: JSON) -> JSON:
    """A copy of `schema` as 2020-12. Raises `InputError` for a non-schema or one past the limits.

    >>> normalise({"type": "INTEGER", "nullable": True, "minimum": 0, "exclusiveMinimum": True})
    {'type': ['integer', 'null'], 'exclusiveMinimum': 0}
    """
    return read(parse(serialise(schema))).schema


def serialise(schema: JSON) -> bytes:
    """The content of `schema`, which caches use as their key."""
    if not isinstance(schema, dict):
        raise InputError(f"A schema must be a JSON object, not {type(schema).__name__}.")
    try:
        text = dumps(schema)
    except RecursionError:
        raise _too_deep("") from None
    except (TypeError, ValueError) as error:
        raise InputError(f"A schema must be plain JSON ({error}).") from None
    if len(text) > MAX_BYTES:
        raise InputError(
            f"The schema takes {len(text):,} bytes, and the limit is {MAX_BYTES:,}. "
            "Remove unused definitions, or split the tool."
        )
    return text


def by_content[T](build: Callable[..., T]) -> Callable[..., T]:
    """Remember what `build` makes of a serialised schema: many small ones and a few large."""
    small, medium, large = (lru_cache(entries)(build) for entries in (16_384, 2048, 32))

    def remembered(text: bytes, *rest: object) -> T:
        size = len(text)
        return (small if size < 2048 else medium if size < 16_384 else large)(text, *rest)

    return remembered


def parse(text: bytes) -> JSON:
    """A private copy of the schema that `serialise` wrote."""
    try:
        schema: JSON = loads(text)
    except ValueError:
        raise _too_deep("") from None
    return schema


def read(declared: JSON) -> Normal:
    """`declared` as 2020-12. The two share their data, and are one object if nothing changed."""
    reader = _Reader(declared)
    root = reader.node(declared, "", "", _BASE, 0)
    assert isinstance(root, dict)
    if reader.references:
        reader.link(root)
        _check_expansion(root)
    if not reader.respelt:
        return Normal(declared, {}, [])
    return Normal(root, {new: old for old, new in reader.places.items()}, reader.respelt)


class _Reader:
    def __init__(self, declared: JSON) -> None:
        self.declared = declared
        self.places: dict[str, str] = {}
        self.named = {_BASE: ""}
        self.root_base = _BASE
        #: The base URI around each object that no keyword holds. Filled when a name is missing.
        self.bases: dict[str, str] = {}
        self.references: list[tuple[JSON, str, str]] = []
        self.respelt: list[tuple[str, str]] = []

    def node(self, given: Any, old: str, new: str, base: str, depth: int) -> Node:
        """The schema declared at path `old`, which will stand at path `new`."""
        self.places[old] = new
        if isinstance(given, bool):
            return given
        if not isinstance(given, dict):
            raise malformed(old, given, "a schema, which is an object or a boolean")
        if depth > MAX_DEPTH:
            raise _too_deep(old)
        node = dict(given)
        if not _NAMING.isdisjoint(node):
            base = self._name(node, old, base)
            if not old:
                self.root_base = base
        sources, changed = respell(node, old)
        self.respelt += [(old, keyword) for keyword in changed]
        or_null = node.pop("nullable", False)
        if or_null:
            new += "/anyOf/0"
        for keyword in [key for key in node if key in nodes.APPLICATORS]:
            source, target = f"{old}/{sources.get(keyword, keyword)}", f"{new}/{keyword}"
            node[keyword] = self._inside(keyword, node[keyword], source, target, base, depth + 1)
        if "$ref" in node:
            self.references.append((node, old, base))
        if or_null:
            notes = {key: node.pop(key) for key in ("description", "default") if key in node}
            return {"anyOf": [node, {"type": "null"}], **notes}
        return node

    def _inside(self, keyword: str, held: Any, old: str, new: str, base: str, depth: int) -> Any:
        if keyword in nodes.SINGLES:
            return self.node(held, old, new, base, depth)
        if keyword in nodes.LISTS:
            return [
                self.node(x, f"{old}/{i}", f"{new}/{i}", base, depth) for i, x in enumerate(held)
            ]
        return {
            k: self.node(x, pointer(old, k), pointer(new, k), base, depth) for k, x in held.items()
        }

    def _name(self, node: JSON, path: str, base: str) -> str:
        """Take the identifiers out of `node` and remember them. Gives the base URI inside it."""
        names = {key: node.pop(key) for key in sorted(_NAMING & node.keys())}
        # The root may keep its names, unless 2020-12 would refuse its `$id`.
        own_id = names.get("$id", "")
        if path or not isinstance(own_id, str) or "#" in own_id.rstrip("#"):
            self.respelt += [(path, keyword) for keyword in names]
        return self._register(names, path, base)

    def _register(self, names: JSON, path: str, base: str) -> str:
        if isinstance(uri := names.get("$id", names.get("id")), str):
            base, anchor = _absolute(base, uri, path)
            self.named.setdefault(base, path)
            self.named.setdefault(f"{base}#{unquote(anchor)}", path)
        for keyword in _ANCHORS:
            if keyword in names:
                self.named.setdefault(f"{base}#{names[keyword]}", path)
        return base

    def _survey(self, held: Any, path: str, base: str, depth: int) -> None:
        """Register the names in all of `held`, also where no keyword holds schemas."""
        if isinstance(held, dict):
            self.bases[path] = base
            with suppress(InputError):  # It may be no schema, and its `id` no URI.
                base = self._register(held, path, base)
        if isinstance(held, dict | list) and depth < 2 * MAX_DEPTH:
            for key, inner in held.items() if isinstance(held, dict) else enumerate(held):
                if key not in _DATA or pointer(path, key) in self.places:
                    self._survey(inner, pointer(path, key), base, depth + 1)

    def link(self, root: JSON) -> None:
        """Make each reference a pointer from the root."""
        for node, path, base in self.references:
            ref = node["$ref"]
            try:
                try:
                    target = self._place(root, *_absolute(base, ref, path))
                except KeyError:
                    if not ref.startswith("#"):
                        raise
                    # Generators give subschemas an id as a label, and go on pointing from the root.
                    target = self._place(root, self.root_base, ref[1:])
            except InputError:
                raise
            except LookupError, TypeError, ValueError:
                raise InputError(
                    f"Schema at {path}/$ref: {ref[:200]!r} leads to nothing in this schema, and a "
                    "reference is never fetched. Put its target under $defs."
                ) from None
            if unquote(ref) != f"#{target}":
                node["$ref"] = nodes.reference(target)
                self.respelt.append((path, "$ref"))

    def _place(self, root: JSON, base: str, fragment: str) -> str:
        old = self._find(base, unquote(fragment))
        if old not in self.places:
            # It is where no keyword holds schemas, such as OpenAPI's `components`.
            _, found = nodes.resolve(self.declared, nodes.reference(old))
            base = self.bases.get(old, base)
            table = root.setdefault("$defs", {})
            name = old.rpartition("/")[2]
            while name in table:
                name += "_"
            table[name] = self.node(found, old, pointer("/$defs", name), base, 1)
        return self.places[old]

    def _find(self, base: str, fragment: str) -> str:
        """The declared path of what a URI names."""
        if fragment[:1] in ("", "/") and base in self.named:
            with suppress(LookupError, TypeError, ValueError):
                if (path := self.named[base] + fragment) not in self.places:
                    nodes.resolve(self.declared, nodes.reference(path))
                return path
        if f"{base}#{fragment}" not in self.named and not self.bases:
            self._survey(self.declared, "", _BASE, 0)
            return self._find(base, fragment)
        return self.named[f"{base}#{fragment}"]


def _absolute(base: str, uri: str, path: str) -> tuple[str, str]:
    """The document and the fragment that `uri` names."""
    if uri.startswith("#"):
        return base, uri[1:]
    with suppress(ValueError):
        if (parts := urlsplit(uri)).scheme not in ("", "http", "https"):
            # `urljoin` resolves nothing under a scheme that it does not know.
            uri = parts._replace(scheme="https", netloc=f"{parts.scheme}-.{parts.netloc}").geturl()
        return urldefrag(urljoin(base, uri))
    raise malformed(path, uri, "a valid URI")


def _check_expansion(root: JSON) -> None:
    """Refuse references that loop or multiply without ever stepping into the value."""

    def uses(node: Node) -> list[str]:
        return [n["$ref"] for n in nodes.walk(node, through=nodes.IN_PLACE) if "$ref" in n]

    order, endless = nodes.reference_order(root, uses)
    if endless:
        raise InputError(
            f"Schema at {min(endless) or '/'}: its references would expand without end. "
            "A loop of references must pass through a property or an item."
        )
    sizes: dict[str, int] = {}
    depths: dict[str, int] = {}
    for path in order:
        used = [unquote(ref[1:]) for ref in uses(nodes.resolve(root, nodes.reference(path))[1])]
        sizes[path] = 1 + sum(sizes[target] for target in used)
        depths[path] = 1 + max((depths[target] for target in used), default=0)
        if depths[path] > MAX_DEPTH:
            raise _too_deep(path)
        if sizes[path] > MAX_EXPANSION:
            raise InputError(
                f"Schema at {path or '/'}: its references expand to more than {MAX_EXPANSION:,} "
                "schemas for one value. Refer to each definition once in allOf, anyOf and oneOf."
            )


def _too_deep(path: str) -> InputError:
    return InputError(
        f"Schema at {path[:120] or '/'}: it nests more than {MAX_DEPTH} levels deep. "
        "Flatten it, or write recursion with $ref."
    )
