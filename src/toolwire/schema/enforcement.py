"""Who stops a value that breaks each constraint: the provider, or only toolwire."""

from typing import Literal

from msgspec import Struct

from toolwire.core.json import JSON
from toolwire.schema.coverage import coverage
from toolwire.schema.lowering import lower
from toolwire.schema.normalising import parse, read, serialise
from toolwire.schema.rules import SchemaRules


class Constraint(Struct, frozen=True):
    """`path` is a JSON Pointer to the declared schema that holds `keyword`."""

    path: str
    keyword: str
    by: Literal["provider", "toolwire"]


def enforcement(schema: JSON, rules: SchemaRules) -> list[Constraint]:
    """Every constraint in `schema`. toolwire checks them all; `by` is whoever does so first.

    >>> rules = SchemaRules("lax", enforced=frozenset({"type"}))
    >>> [(c.keyword, c.by) for c in enforcement({"type": "object", "maxProperties": 1}, rules)]
    [('type', 'provider'), ('maxProperties', 'toolwire')]
    """
    lowered = lower(schema, rules)
    found = coverage(read(parse(serialise(schema))), rules, lowered.notes)
    return [
        Constraint(path, keyword, "provider" if enforced and lowered.fits else "toolwire")
        for (path, keyword), enforced in found.items()
    ]
