"""For each finding: its section, its fix, and which of a target's rules it comes from.

The rules themselves are in `profiles`. This only names them.
"""

from itertools import product
from typing import NamedTuple

from toolwire.audit.report import Basis, Finding, Place, Section, Severity
from toolwire.core.notes import Note
from toolwire.profiles.profile import Profile
from toolwire.schema.respelling import SDK_KEYWORDS
from toolwire.schema.rules import SchemaRules

#: The basis of what follows from a dialect's format, and of what is wrong on any provider.
FORMAT = Basis("wire format", "sdk", "2027-01")
STANDARD = Basis("JSON Schema", "standard", "2020-12")
SOURCE = Basis("source", "toolwire", "2027-01")


_AUTOMATIC = "Send it through toolwire, which makes this change for you."
_CHECK = "Run the calls through toolwire's Toolbox or Agent, which check every argument."
_DO_WITHOUT = "Check that you can do without it, or set the target's own equivalent."
_CHECK_CHOICE = "Check each reply for the call you asked for, as toolwire's Agent does."
_READ = "Read replies with toolwire.parse(response), which gives .text, .calls and .stop."


class Kind(NamedTuple):
    section: Section
    fix: str
    #: The profile's rule that it comes from.
    rule: str = ""


KINDS = {
    "too-many-tools": Kind("limits", "Let a router pick the tools for each request.", "max_tools"),
    "unverified-limit": Kind("limits", "Try the full set on the real provider.", "max_tools"),
    "server-state": Kind("request", "Keep the conversation yourself, and send all of it."),
    "no-equivalent": Kind(
        "request", "Remove the feature, or replace it with a function tool of your own."
    ),
    "invalid-request": Kind("request", "Correct the request."),
    "invalid-declaration": Kind("declarations", "Correct the declaration."),
    "duplicate-name": Kind("declarations", "Give each tool a name of its own."),
    "duplicate-tool": Kind("declarations", "Declare the tool once."),
    "refused-as-is": Kind("declarations", "Change the declaration, or send it through toolwire."),
    "maybe-refused-as-is": Kind("declarations", "Try the declaration on the real provider."),
    "name-aliased": Kind("declarations", _AUTOMATIC, "name_pattern"),
    "examples-described": Kind("declarations", _AUTOMATIC, "tool_examples"),
    "free-text-wrapped": Kind("declarations", _AUTOMATIC, "free_text_tools"),
    "grammar-described": Kind("declarations", "Check the text in the tool.", "free_text_tools"),
    "namespace-flattened": Kind("declarations", _AUTOMATIC, "namespaces"),
    "tool-undeferred": Kind("declarations", _AUTOMATIC, "deferred_tools"),
    "builtin-mapped": Kind("declarations", "Compare its results on the target.", "builtins"),
    "strict-budget": Kind(
        "strict", "Mark only the tools that need it most as strict.", "max_strict_tools"
    ),
    "strict-unavailable": Kind("strict", _CHECK, "strict_schema"),
    "choice-in-words": Kind("choice", _CHECK_CHOICE, "forced_choice"),
    "choice-as-output": Kind("choice", _AUTOMATIC, "forced_choice"),
    "choice-widened": Kind("choice", _CHECK_CHOICE, "builtins"),
    "choice-without-tools": Kind("choice", "Leave the tool choice out."),
    "subset-in-words": Kind("choice", _CHECK_CHOICE, "subset_choice"),
    "tools-withheld": Kind("choice", _AUTOMATIC, "none_choice"),
    "serial-calls-dropped": Kind(
        "choice", "Handle several calls in one reply, one after another.", "serial_choice"
    ),
    "reasoning-off": Kind(
        "request",
        "Choose another dialect or model if it must reason here.",
        "reasoning_with_tools",
    ),
    "setting-dropped": Kind("request", _DO_WITHOUT, "refused_settings"),
    "output-in-words": Kind(
        "request", "Validate the answer, as toolwire's Agent does.", "structured_output"
    ),
    "reply-shape": Kind("code", _READ),
    "first-part-only": Kind("code", _READ),
    "parses-arguments": Kind("code", "Take .args from each of toolwire.parse(response).calls."),
    "id-prefix": Kind("code", "Treat ids as opaque, and send them back as they came."),
    "finish-reason": Kind("code", "Test toolwire.parse(response).stop, or look for the calls."),
    "result-shape": Kind("code", "Let toolwire's Toolbox.conversation write the results."),
    "unread-code": Kind(
        "code", "Audit a captured request, or run the file with --tools FILE.py:LIST_NAME."
    ),
}

#: The schema rule behind a rewrite: by the note's code, or else by the keyword that it is about.
_BY_CODE = {
    "object-closed": "closed",
    "map-as-entries": "closed",
    "object-as-text": "closed",
    "optional-as-null": "all_required",
    "optional-wrapped": "all_required",
    "items-added": "needs_items",
    "property-renamed": "property_names",
    "enum-as-strings": "enums",
    "const-as-enum": "const_as_enum",
    "types-as-union": "type_lists",
    "reference-wrapped": "reference_siblings",
    "nesting-cut": "references",
    "not-enforced": "enforced",
    "over-limit": "limits",
}
_BY_KEYWORD = {
    "pattern": "refused_pattern",
    "format": "formats",
    "minItems": "largest_min_items",
    "enum": "enums",
    "$ref": "references",
}


def finding(
    code: str,
    severity: Severity,
    message: str,
    place: Place,
    basis: Basis,
    *,
    tool: str | None = None,
    path: str = "",
    fix: str = "",
) -> Finding:
    kind = KINDS[code]
    fields = (fix or kind.fix, kind.section, basis, place.file, place.line)
    return Finding(code, severity, tool, path, message, *fields)


def from_note(note: Note, place: Place, profile: Profile, rules: SchemaRules | None) -> Finding:
    """The finding for a change that toolwire makes. `rules` are those of the note's tool."""
    # An annotation constrains nothing, so nothing is weaker for its loss.
    harmless = note.level == "rewritten" or note.code == "annotation-dropped"
    kind = KINDS.get(note.code)
    basis = profile_basis(profile, kind.rule) if kind else None
    if kind is None:
        fix = _AUTOMATIC if harmless else _CHECK if note.level == "relaxed" else _DO_WITHOUT
        section: Section = "request" if note.tool is None else "declarations"
        kind = Kind("strict" if note.tool and note.level == "relaxed" else section, fix)
        if rules and note.code != "field-dropped":
            basis = schema_basis(rules, schema_rule(note, rules)) or STANDARD
    severity: Severity = "info" if harmless else "warning"
    fields = (kind.fix, kind.section, basis or FORMAT, place.file, place.line)
    return Finding(note.code, severity, note.tool, note.path, note.message, *fields)


def schema_rule(note: Note, rules: SchemaRules) -> str:
    """The field of `rules` that led to `note`. Empty for a side effect of another change."""
    parent, _, keyword = note.path.rpartition("/")
    keyword = SDK_KEYWORDS.get(keyword, keyword)  # The path has it as it was declared.
    if not parent and keyword in rules.refused_at_root:
        return "refused_at_root"
    rule = _BY_CODE.get(note.code) or _BY_KEYWORD.get(keyword, "")
    if schema_basis(rules, rule):
        return rule
    return "keywords" if rules.typed else ""


def schema_basis(rules: SchemaRules, *names: str, quote: str | None = None) -> Basis | None:
    """The first of these cases or rules to have evidence, with its error on the keyword `quote`."""
    for name, row in product(names, rules.cases + rules.evidence):
        if row.rule == name:
            error = "" if quote is None else row.error.replace("{keyword}", quote)
            return Basis(name, row.grade, row.date, error or None)
    return None


def profile_basis(profile: Profile, rule: str) -> Basis | None:
    """None for a rule that the profile leaves at its cautious default."""
    if evidence := profile.evidence.get(rule):
        return Basis(rule, evidence.grade, evidence.date, evidence.error or None)
    return None
