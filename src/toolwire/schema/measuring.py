"""The size of a wire schema, as providers count it."""

from toolwire.core.json import JSON, dumps
from toolwire.schema import nodes
from toolwire.schema.nodes import Node
from toolwire.schema.rules import Limits


def optional_count(wire: JSON) -> int:
    """How many properties are not required. Those behind a reference do not count."""
    inline = nodes.walk(wire, through=nodes.NESTING)
    return sum(len(n.get("properties", {}).keys() - n.get("required", ())) for n in inline)


def union_count(wire: JSON) -> int:
    """How many properties have `anyOf` or a list of types, those behind a reference aside."""
    return sum(
        isinstance(held, dict) and ("anyOf" in held or isinstance(held.get("type"), list))
        for node in nodes.walk(wire, through=nodes.NESTING)
        for held in node.get("properties", {}).values()
    )


def is_far_within(wire: JSON, limits: Limits) -> bool:
    """A quick yes from its text, in which commas part the names and values. Enums are strings."""
    text = dumps(wire)
    return (
        len(text) <= min(limits.characters, limits.long_enum_characters)
        and text.count(b",") < min(limits.properties, limits.enum_values)
        and text.count(b'"properties":') <= limits.levels
    )


def excess(wire: JSON, limits: Limits) -> str | None:
    """The first of `limits` that `wire` exceeds, in words."""
    every = list(nodes.walk(wire))
    properties = [name for node in every for name in node.get("properties", ())]
    definitions = [name for table in nodes.DEFINITIONS for name in wire.get(table, ())]
    enums = [values for node in every if (values := nodes.choices(node))]
    lengths = [sum(len(str(value)) for value in values) for values in enums]
    long = [n for n, values in zip(lengths, enums, strict=True) if len(values) > limits.long_enum]
    counts = {
        "properties": (len(properties), limits.properties),
        "levels of nesting": (depth(wire), limits.levels),
        "enum values": (sum(len(node.get("enum", ())) for node in every), limits.enum_values),
        "characters in names and values": (
            sum(map(len, properties + definitions)) + sum(lengths),
            limits.characters,
        ),
        "characters in one long enum": (max(long, default=0), limits.long_enum_characters),
    }
    for what, (count, limit) in counts.items():
        if count > limit:
            return f"{count:,} {what}, and the limit is {limit:,}"
    return None


def depth(node: Node) -> int:
    """The depth of objects in `node`. The root and each definition count separately."""
    if not isinstance(node, dict):
        return 0
    own = "properties" in node
    inner = [depth(n) + (own and k not in nodes.DEFINITIONS) for k, _, n in nodes.children(node)]
    return max(inner, default=int(own))
