"""Awkward schemas and values for them, from a seeded generator. `jsonschema` judges the values."""

from itertools import takewhile
from urllib.parse import unquote

from jsonschema import Draft202012Validator

from toolwire.testing.checks import refusal

NAMES = ["a", "b", "kind", "type", "items", "$ref", "page[size]", "page_size", "value", "key", "名"]
SCALARS = [None, True, False, 0, 1, 7, -3, 2.5, "", "a", "xy", "1", "null", "[]", "long text"]
ANYTHING = [*SCALARS, [], [1, "a"], {}, [{"key": "k", "value": 1}], {"value": None}]
MISS = object()
LEAVES = [
    {"type": "string"},
    {"type": "string", "minLength": 1, "maxLength": 3, "description": "Short."},
    {"type": "string", "pattern": "^(?!a)"},
    {"type": "integer", "minimum": 1},
    {"type": "integer", "default": 7},
    {"type": "number", "exclusiveMaximum": 5},
    {"type": "boolean"},
    {"type": "null"},
    {"type": ["string", "null"], "default": None},
    {"type": ["string", "null"], "enum": ["a", "xy", None]},
    {"type": ["string", "null"], "enum": ["a", "xy"]},
    {"type": ["integer", "string", "null"], "maxLength": 2, "minimum": 0},
    {"enum": [1, "1", None, True]},
    {"enum": [[1, "a"], {}, "[]"]},
    {"const": "a"},
    {"const": 1},
    {"type": "array"},
    {"type": "object"},
    {"not": {"type": "string"}},
    {},
    True,
    False,
]


def random_schema(rng):
    """An object schema, often with definitions that refer to each other and to the root."""
    count = rng.choice([0, 0, 1, 3])
    refs = [f"#/$defs/D{i}" for i in range(count)] + ["#"] * rng.choice([0, 0, 1])
    root = _object(rng, 2, refs)
    root["properties"].setdefault("b", {"type": "string"})
    if refs and rng.random() < 0.3:
        root["properties"]["again"] = {"$ref": "#/properties/b"}
        root["properties"]["b"] = _node(rng, 1, [])
    if rng.random() < 0.2:
        root[rng.choice(["anyOf", "oneOf", "allOf"])] = [_object(rng, 1, refs) for _ in range(2)]
    if count:
        root["$defs"] = {f"D{i}": _definition(rng, refs) for i in range(count)}
    return root


def _definition(rng, refs):
    if rng.random() < 0.7:
        return _object(rng, 1, refs)
    return {"anyOf": [_node(rng, 0, []), _object(rng, 1, refs), _array(rng, 1, refs)]}


def _node(rng, depth, refs):
    roll = rng.random()
    if refs and roll < 0.2:
        siblings = rng.choice([{}, {}, {"description": "Beside."}, {"maxProperties": 3}])
        return {"$ref": rng.choice(refs), **siblings}
    if depth <= 0 or roll < 0.4:
        return rng.choice(LEAVES)
    if roll < 0.6:
        return _object(rng, depth - 1, refs)
    if roll < 0.7:
        return _array(rng, depth - 1, refs)
    if roll < 0.77:
        return {"type": "object", "additionalProperties": _node(rng, depth - 1, refs)}
    if roll < 0.83:
        other = {"$ref": rng.choice(refs)} if refs else _object(rng, depth - 1, refs)
        return {"allOf": [other, _object(rng, depth - 1, refs)]}
    make = rng.choice([_node, _object])
    branches = [make(rng, depth - 1, refs) for _ in range(rng.randint(2, 3))]
    return {rng.choice(["anyOf", "anyOf", "oneOf"]): branches}


def _array(rng, depth, refs):
    node = {"type": rng.choice(["array", "array", ["array", "null"], ["array", "string"]])}
    if rng.random() < 0.3:
        node["prefixItems"] = [_node(rng, depth, refs) for _ in range(2)]
        return node | rng.choice([{}, {"items": False}, {"minItems": 2, "maxItems": 2}])
    rule = rng.choice([{}, {}, {"minItems": 1}, {"uniqueItems": True}])
    return node | {"items": _node(rng, depth, refs), **rule}


def _object(rng, depth, refs):
    names = rng.sample(NAMES, rng.randint(1, 3))
    node = {"type": "object", "properties": {name: _node(rng, depth, refs) for name in names}}
    node["required"] = [name for name in names if rng.random() < 0.4]
    extras = [
        {"additionalProperties": False},
        {"additionalProperties": False},
        {"additionalProperties": True},
        {"additionalProperties": rng.choice(LEAVES)},
        {"patternProperties": {"^x": _node(rng, depth - 1, refs)}, "additionalProperties": False},
        {"required": [*node["required"], "unlisted"]},
        {"dependentRequired": {names[0]: [names[-1]]}},
        {"minProperties": 1},
        {"if": {"required": names[:1]}, "then": {"required": names[-1:]}},
    ]
    return node | (rng.choice(extras) if rng.random() < 0.6 else {})


def valid_values(rng, schema, tries=8):
    """Values that `schema` accepts, with only keys that it declares."""
    oracle = Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)
    values = [_value(rng, oracle, [schema], 4) for _ in range(tries)]
    return [value for value in values if value is not MISS]


def _gather(rng, root, node):
    """The schemas that apply, given one choice in each union."""
    if not isinstance(node, dict):
        return [{} if node else {"not": {}}]
    inner = [
        *node.get("allOf", ()),
        *(rng.choice(node[k]) for k in ("anyOf", "oneOf") if k in node),
    ]
    if "$ref" in node:
        target = root
        for step in unquote(node["$ref"]).split("/")[1:]:
            target = target[step]
        inner.append(target)
    return [node, *(part for member in inner for part in _gather(rng, root, member))]


def _value(rng, oracle, schemas, depth):
    """A value that is valid under the very branches that it was made for, or `MISS`."""
    parts = [part for node in schemas for part in _gather(rng, oracle.schema, node)]
    value = _guess(rng, oracle, parts, depth) if depth > -3 else MISS
    valid = value is not MISS and all(oracle.evolve(schema=part).is_valid(value) for part in parts)
    return value if valid else MISS


def _guess(rng, oracle, parts, depth):
    merged = {key: value for part in parts for key, value in part.items()}
    if "const" in merged or "enum" in merged:
        return rng.choice(merged.get("enum") or [merged.get("const")])
    if merged.get("format") == "uuid":
        return "123e4567-e89b-42d3-a456-426614174000"
    kind = merged.get("type")
    kind = rng.choice(kind) if isinstance(kind, list) else kind
    if kind is None:
        return rng.choice(ANYTHING)
    if kind == "array":
        first = merged.get("prefixItems", [])
        size = max(merged.get("minItems", 0), rng.randint(0, 3) if depth > 0 else 0)
        members = (first + [merged.get("items", {})] * size)[:size]
        items = [_value(rng, oracle, [member], depth - 1) for member in members]
        return list(takewhile(lambda item: item is not MISS, items))
    if kind == "object":
        return _object_value(rng, oracle, parts, depth)
    types = {"string": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,)}
    return rng.choice([v for v in SCALARS if type(v) in types.get(kind, (type(None),))])


def _object_value(rng, oracle, parts, depth):
    required = [name for part in parts for name in part.get("required", ())]
    members = {name: [] for name in required}
    for part in parts:
        for name, node in part.get("properties", {}).items():
            members.setdefault(name, []).append(node)
        if "patternProperties" in part:
            members["x1"] = list(part["patternProperties"].values())
        if part.get("additionalProperties", False) is not False:
            members["extra"] = [part["additionalProperties"]]
    chosen = [name for name in members if name in required or (depth > 0 and rng.random() < 0.5)]
    values = {name: _value(rng, oracle, members[name], depth - 1) for name in chosen}
    return {name: value for name, value in values.items() if value is not MISS}


def vendor_refusal(rule_name, wire):
    """What the mock provider's own checks say to a tool with the schema `wire`."""
    strict = rule_name.endswith("-strict")
    messages = [{"role": "user", "content": "Hi"}]
    if rule_name.startswith("gemini"):
        field = "parameters" if rule_name == "gemini-openapi" else "parametersJsonSchema"
        tools = [{"functionDeclarations": [{"name": "f", "description": "d", field: wire}]}]
        contents = [{"role": "user", "parts": [{"text": "Hi"}]}]
        return refusal("gemini", {"contents": contents, "tools": tools}, "gemini-3.5-flash")
    if rule_name.startswith("anthropic"):
        tools = [{"name": "f", "input_schema": wire, "strict": strict}]
        body = {"model": "claude-opus-5-6", "max_tokens": 9, "messages": messages, "tools": tools}
        return refusal("anthropic", body)
    tools = [{"type": "function", "name": "f", "parameters": wire, "strict": strict}]
    return refusal("openai-responses", {"model": "gpt-6-sol", "input": "Hi", "tools": tools})
