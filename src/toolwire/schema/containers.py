"""Compiling objects and arrays."""

from functools import partial

from toolwire.core.json import JSON
from toolwire.core.notes import Level
from toolwire.schema import merging, nodes
from toolwire.schema.acceptance import keyword_is_accepted
from toolwire.schema.merging import Members, Parts, Sources
from toolwire.schema.shapes import Boxed, Entries, Field, Items, Record, Shape
from toolwire.schema.wording import brief, say
lazy from toolwire.schema.compiling import Compiler

#: With one of these, a key that holds null is not the same as no key, whatever its default.
_COUNTING = (*sorted(nodes.IN_PLACE - nodes.ALL_OF), "dependentRequired", "propertyNames")
_COUNTING += ("minProperties", "maxProperties")


def nothing() -> Shape:
    """What stands where a schema admits no value and cannot be left out."""
    return Shape({"type": "null", "description": "No value is valid here."})


def record(compiler: Compiler, parts: Parts, depth: int) -> Shape | None:
    """The shape of an object. None if no object can meet `parts`, except at the root."""
    rules, path = compiler.rules, parts[0][0]
    keys = merging.members(compiler.root, parts)
    if rules.typed and depth and not keys.described:
        if not all(map(_constrains, keys.unlisted)) or not (keys.unlisted or keys.closed):
            return compiler.opaque(parts, "an object", "object-as-text")
        if keys.unlisted and not keys.listed:
            return _entries(compiler, keys, depth)
        if not keys.listed and not rules.closed:
            return compiler.opaque(parts, "an object", "object-as-text")

    fields = []
    for name, alternatives in keys.listed.items():
        at = alternatives[0][0][0] if alternatives[0] else f"{path}/required"
        shape = compiler.either([sources or [(at, True)] for sources in alternatives], depth + 1)
        if shape is None:
            if name in keys.required and depth:
                return None
            message = f"No value can satisfy {brief(name)}, so it is not offered."
            compiler.note("unsatisfiable", "rewritten", at, message)
            if name not in keys.required:
                continue
        field = Field(name, compiler.aliases.get(name, name), shape or nothing())
        fields.append(field)
        if field.key != name:
            say(field.shape.wire, f"(stands for {brief(name, 200)})")
            message = f"The name {brief(name)} is not accepted, so it is sent as {field.key}."
            compiler.note("property-renamed", "rewritten", at, message)
        if rules.all_required and name not in keys.required:
            null_will_do = _defaults_to_null(compiler, alternatives)
            null_will_do = null_will_do and not merging.has(parts, *_COUNTING)
            compiler.optionals.append(partial(_offer_null, compiler, field, at, null_will_do))

    required = [compiler.aliases.get(name, name) for name in keys.required]
    if rules.all_required and len(required) < len(fields):
        required = [field.key for field in fields]
    wire: JSON = {"type": "object", "properties": {field.key: field.shape.wire for field in fields}}
    if required or merging.has(parts, "required"):
        wire["required"] = required
    result = Record(wire, fields)
    _unlisted(compiler, result, keys, parts, depth)
    return result


def _unlisted(compiler: Compiler, shape: Record, keys: Members, parts: Parts, depth: int) -> None:
    """Make room in `shape` for the keys that it does not list, or shut them out."""
    rules, wire, path = compiler.rules, shape.wire, parts[0][0]
    if not rules.typed:
        unbounded = not keys.closed and not merging.has(parts, "additionalProperties")
        anything: list[Sources] = [[(path, True)]] if unbounded else []
        if keys.unlisted and (rest := compiler.either(keys.unlisted + anything, depth + 1)):
            shape.rest, wire["additionalProperties"] = rest, rest.wire or True
        elif keys.closed:
            wire["additionalProperties"] = False
        return
    if keys.unlisted:
        key = "other_properties"
        while key in wire["properties"]:
            key += "_"
        shape.others = Field(key, key, _entries(compiler, keys, depth))
        wire["properties"][key] = shape.others.shape.wire
        if rules.all_required:
            wire["required"] = [*wire.get("required", ()), key]
    if rules.closed:
        wire["additionalProperties"] = False
        if not keys.closed and not keys.unlisted:
            message = "The object is closed, so the model can send only the listed properties."
            compiler.note("object-closed", "rewritten", path, message)
    elif keys.closed and not keys.unlisted:
        at = next((at for at, part in parts if "additionalProperties" in part), path)
        say(wire, f"({compiler.statement(at, 'additionalProperties', False)})")


def _entries(compiler: Compiler, keys: Members, depth: int) -> Entries:
    values = compiler.either(keys.unlisted, depth + 1) or nothing()
    entry = _closed(compiler, {"key": {"type": "string"}, "value": values.wire})
    for [(path, _)] in keys.unlisted:
        message = "A map cannot be declared here, so it is sent as a list of keys and values."
        level: Level = "rewritten" if len(keys.unlisted) == 1 else "relaxed"
        compiler.note("map-as-entries", level, path, message)
    what = "Any properties besides the listed ones" if keys.listed else "A map"
    description = f"{what}, as a list of entries with distinct keys."
    return Entries({"type": "array", "items": entry, "description": description}, values)


def box(compiler: Compiler, key: str, content: Shape) -> Boxed:
    return Boxed(_closed(compiler, {key: content.wire}), key, content)


def _closed(compiler: Compiler, properties: JSON) -> JSON:
    wire: JSON = {"type": "object", "properties": properties, "required": list(properties)}
    return wire | ({"additionalProperties": False} if compiler.rules.closed else {})


def _constrains(sources: Sources) -> bool:
    return any(isinstance(n, dict) and not nodes.CONSTRAINTS.isdisjoint(n) for _, n in sources)


def _defaults_to_null(compiler: Compiler, alternatives: list[Sources]) -> bool:
    parts = [part for _, node in alternatives[0] for part in nodes.conjuncts(compiler.root, node)]
    return next((part["default"] for part in parts if "default" in part), ...) is None


def _offer_null(compiler: Compiler, field: Field, path: str, null_will_do: bool) -> None:
    """Let null stand for leaving `field` out. Its wire schema is changed in place."""
    wire = field.shape.wire
    field.padded = True
    takes_null = compiler.overlap.admits(wire, None)
    if takes_null and null_will_do:
        message = (
            "Every property must be required, so null, its default, stands for leaving it out."
        )
        compiler.note("optional-as-null", "rewritten", path, message)
        return
    field.null_is_absent = True
    if takes_null or "type" not in wire or "const" in wire:
        # The parent holds `wire` itself, so its content moves to a new object.
        outer: JSON = {key: wire.pop(key) for key in ("title", "description") if key in wire}
        field.shape.wire = dict(wire)
        if takes_null:
            field.shape = box(compiler, "value", field.shape)
            say(outer, 'Give null to leave it out, or {"value": ...} to set it, even to null.')
        wire.clear()
        wire |= {"anyOf": [field.shape.wire, {"type": "null"}], **outer}
    else:
        wire["type"] = [*nodes.types_of(wire), "null"]
        wire |= {"enum": [*wire["enum"], None]} if "enum" in wire else {}
    if takes_null:
        message = (
            "Null and absent differ here, so the value is wrapped and a bare null leaves it out."
        )
        compiler.note("optional-wrapped", "rewritten", path, message)
    else:
        message = "Every property must be required, so null is offered and comes back as absent."
        compiler.note("optional-as-null", "rewritten", path, message)


def array(compiler: Compiler, parts: Parts, depth: int) -> tuple[Shape, Parts]:
    """The shape of an array, and `parts` with the length that its items imply."""
    rules, path = compiler.rules, parts[0][0]
    leading, after = merging.positions(parts)
    if not after and rules.needs_items and not leading:
        compiler.note("items-added", "rewritten", path, "An array must declare its items.")
    after = after or [(path, True)]
    if merging.expand(compiler.root, after) is None:
        if not any(part.get("maxItems", len(leading) + 1) <= len(leading) for _, part in parts):
            parts = [*parts, (path, {"maxItems": len(leading)})]
        choices = leading
    else:
        choices = [*leading, after] if rules.typed else [after]
    rest = compiler.either(choices, depth + 1) or nothing()
    wire: JSON = {"type": "array", "items": rest.wire}
    if not leading:
        return Items(wire, [], rest), parts
    if not rules.typed or _are_plain(compiler, leading):
        shapes = [compiler.shape(sources, depth + 1) or nothing() for sources in leading]
        wire["prefixItems"] = [shape.wire for shape in shapes]
        if rules.needs_items and not merging.has(parts, "items"):
            compiler.note("items-added", "rewritten", path, "A tuple must declare its items.")
        return Items(wire, shapes, rest), parts
    compiler.flattened_tuple = True
    for at, part in parts:
        if "prefixItems" in part:
            say(wire, f"({compiler.statement(at, 'prefixItems', part['prefixItems'])})")
    return Items(wire, [], rest), parts


def _are_plain(compiler: Compiler, members: list[Sources]) -> bool:
    """Whether a typed mode takes these as `prefixItems`, and they look the same under `items`."""
    return keyword_is_accepted("prefixItems", members, compiler.rules) and all(
        any({"object", "array"}.isdisjoint(nodes.possible_types(compiler.root, n)) for _, n in one)
        for one in members
    )
