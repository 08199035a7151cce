"""Which declarations a target would refuse if they were sent without toolwire.

The compiler leaves an accepted schema alone, so each change that it has to make is a refusal.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from toolwire.audit.catalogue import (
    FORMAT,
    STANDARD,
    finding,
    profile_basis,
    schema_basis,
    schema_rule,
)
from toolwire.audit.dry_run import Pair
from toolwire.audit.report import Basis, Finding
from toolwire.core.json import dumps
from toolwire.core.notes import Note
from toolwire.core.tools import Declaration
from toolwire.porting.names import matcher
from toolwire.porting.places import as_given
from toolwire.profiles.profile import Profile
from toolwire.profiles.schema_rules import schema_rules
from toolwire.schema import nodes
from toolwire.schema.lowering import ADVISORY, lower
from toolwire.schema.rules import SchemaRules

#: By schema rule, what is wrong and how to put it right. `{value}` is the rule's own.
_WORDS = {
    "refused_at_root": (
        "{keyword} may not stand at the root.",
        "Move it into a property, or list all the properties in one object.",
    ),
    "refused_pattern": ("The pattern uses a refused feature.", "Simplify the pattern."),
    "property_names": ("A property's name must match {value}.", "Rename the property."),
    "enums": ("An enum may hold only {value}.", "List simpler values."),
    "needs_items": ("An array must declare its items.", "Add `items` to the array."),
    "needs_root_properties": ("The root has no `properties`.", 'Add "properties": {{}}.'),
    "references": ("This reference may not be used, or may not loop.", "Write its target out."),
    "reference_siblings": ("$ref has a keyword beside it.", "Move the keyword into the target."),
    "closed": (
        "In strict mode an object must list its properties and allow no others.",
        'Add "additionalProperties": false, or turn strict mode off.',
    ),
    "all_required": (
        "In strict mode every property must be required.",
        "Require the property and allow null, or turn strict mode off.",
    ),
    "formats": ("Strict mode does not know this format.", "State the format in the description."),
    "largest_min_items": ("minItems may be {value} at most.", "State it in the description."),
}
_ROOT = "The root must be an object schema.", 'Give the root "type": "object".'
_UNVERIFIED = replace(FORMAT, grade="unverified")
_RESPELL = "Write the schema as JSON Schema 2020-12."
_OTHER = "Declare the schema as --diff shows it, or send it through toolwire."


def rules_for(tool: Declaration, profile: Profile, *, strict: bool) -> SchemaRules:
    """The rules that `tool` comes under."""
    if profile.openapi_schema and "_openapi" in (tool.extra or ()):
        return schema_rules(profile.openapi_schema)
    return schema_rules((strict and profile.strict_schema) or profile.schema)


def refusals(pair: Pair, profile: Profile, notes: Sequence[Note]) -> Iterator[Finding]:
    """`notes` are the plan's on this tool. A rule that is unverified gives only a `maybe`."""
    tool = pair.declared
    for path, cause, fix, basis in _causes(tool, profile, notes):
        certain = basis.grade != "unverified"
        code = "refused-as-is" if certain else "maybe-refused-as-is"
        place = pair.entry.place
        path = as_given(tool.schema, path)
        yield finding(code, "warning", cause, place, basis, tool=tool.name, path=path, fix=fix)


def _causes(
    tool: Declaration, profile: Profile, notes: Sequence[Note]
) -> Iterator[tuple[str, str, str, Basis]]:
    if not matcher(profile.name_pattern)(tool.name):
        basis = profile_basis(profile, "name_pattern") or _UNVERIFIED
        yield "", f"A tool's name must match {profile.name_pattern}.", "Rename the tool.", basis
    for note in notes:
        if note.code == "duplicate-tool":
            yield "", "The tool is declared twice.", "Declare it once.", FORMAT
        elif note.code == "strict-budget" and tool.strict:
            cause = f"{note.message.partition(', so')[0]}."
            fix = "Turn strict mode off for this tool."
            yield "", cause, fix, budget_basis(profile, note)
    if tool.free_text:
        return
    # Where strict mode is set for the whole request, a declaration cannot ask for it.
    rules = rules_for(tool, profile, strict=bool(tool.strict) and not profile.strict_spelling)
    changes = [note for note in lower(tool.schema, rules).notes if _is_needed(note, tool)]
    causes = [found for note in changes if (found := _cause(note, tool, rules))]
    if changes and not causes:
        causes = [(changes[0].path, changes[0].message, _OTHER, STANDARD)]
    # A server that we know nothing of gets cautious rules, which are no evidence of a refusal.
    known = profile_basis(profile, "schema") or (tool.strict and profile.strict_by_default)
    for path, cause, fix, basis in causes:
        yield path, cause, fix, basis if known else replace(basis, grade="unverified", error=None)


def budget_basis(profile: Profile, note: Note) -> Basis:
    """The evidence for the budget that `note` says is spent."""
    kind = next((word for word in ("optional", "union") if f"{word} param" in note.message), "tool")
    return profile_basis(profile, f"max_strict_{kind}s") or FORMAT


def _is_needed(note: Note, tool: Declaration) -> bool:
    if note.code == "respelt" and note.path.endswith("/type"):
        # A sound type is also respelt when it takes in the `nullable` beside it.
        typed = (node["type"] for node in nodes.walk(tool.schema) if "type" in node)
        names = (name for kind in typed for name in (kind if isinstance(kind, list) else [kind]))
        return any(name not in nodes.BY_TYPE for name in names)
    return note.code not in ADVISORY


def _cause(note: Note, tool: Declaration, rules: SchemaRules) -> tuple[str, str, str, Basis] | None:
    """None for a change that only follows from another."""
    parent, _, keyword = note.path.rpartition("/")
    known = partial(schema_basis, rules, quote=keyword)
    if note.code == "respelt":
        basis = known("nullable" if keyword == "nullable" else "spelling") or _UNVERIFIED
        return note.path, f"{keyword} is not valid JSON Schema 2020-12 as written.", _RESPELL, basis
    rule = schema_rule(note, rules)
    if note.code.startswith("root-"):
        if not tool.schema:
            return "", *_ROOT, known("empty-root") or _UNVERIFIED
        if str(tool.schema.get("type")).lower() != "object":
            return "", *_ROOT, known("other-root") or FORMAT
        rule = "closed" if rules.closed else "needs_root_properties"
    elif note.code == "reference-inlined" and known("reference_siblings"):
        with suppress(LookupError, TypeError, ValueError):  # The path may be a respelt one.
            if len(nodes.resolve(tool.schema, nodes.reference(parent))[1]) > 1:
                rule = "reference_siblings"
    found = known(rule) and known(_case(note, tool), rule)
    if found is None:
        return None
    if rule == "keywords" and note.code.endswith(("-described", "-dropped", "-any-of", "-merged")):
        fix = "Remove the keyword, or send the tool through toolwire."
        return note.path, f"{keyword} is not accepted in this mode.", fix, found
    if rule not in _WORDS:
        return note.path, note.message, _OTHER, replace(found, error=None)
    cause, fix = (each.format(keyword=keyword, value=getattr(rules, rule)) for each in _WORDS[rule])
    return note.path, cause, fix, found


def _case(note: Note, tool: Declaration) -> str:
    """The name under which a profile may hold evidence for just this kind of change."""
    match note.code:
        case "property-renamed" if note.path.count("/") > 2:
            return "nested-name"
        case "enum-typed":
            return "untyped-const" if b'"const"' in dumps(tool.schema) else "untyped-enum"
        case "all-of-merged" if note.path != "/allOf":
            return "all-of"
    return "annotation" if note.code.startswith("annotation-") else ""
