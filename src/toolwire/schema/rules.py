"""What one mode of one provider accepts in a schema, and what it enforces."""

from typing import Literal

from msgspec import Struct


class Evidence(Struct, frozen=True, array_like=True):
    """Why we believe a rule. `rule` is the name of a field of `SchemaRules`, or of a case."""

    rule: str
    grade: Literal["recorded", "sdk", "docs", "reports", "libraries", "unverified"]
    date: str
    #: Part of the provider's refusal, where `{keyword}` stands for the keyword at fault.
    error: str = ""


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    """The most that one schema may hold."""

    properties: int
    levels: int
    enum_values: int
    #: Of property names, definition names and enum values together.
    characters: int
    #: An enum with more than `long_enum` values may have `long_enum_characters` in all.
    long_enum: int
    long_enum_characters: int


class SchemaRules(Struct, frozen=True, cache_hash=True, forbid_unknown_fields=True):
    """The defaults describe a provider that takes any object schema and enforces nothing."""

    name: str
    #: The keywords that the provider holds its model to.
    enforced: frozenset[str] = frozenset()
    #: The only keywords accepted. With such a list, every value also needs a type and every
    #: object its listed properties, so maps and untyped values are re-encoded.
    keywords: frozenset[str] | None = None
    refused_at_root: frozenset[str] = frozenset()
    #: The only values of `format` accepted.
    formats: frozenset[str] | None = None
    #: A regular expression that finds what a `pattern` must not hold.
    refused_pattern: str | None = None
    #: A regular expression that each property name must match in full.
    property_names: str | None = None
    enums: Literal["any", "scalars", "strings"] = "any"
    #: `breakable` allows loops that pass an optional or nullable value, or a list that may be
    #: empty. `acyclic` allows no loop.
    references: Literal["any", "breakable", "acyclic", "none"] = "any"
    #: The only keywords accepted beside `$ref`.
    reference_siblings: frozenset[str] | None = None
    #: Whether `"$ref": "#"` is accepted, and whether `true` or `false` may stand for a schema.
    root_reference: bool = True
    boolean_schemas: bool = True
    #: `const` is accepted and ignored, while an enum of one value is enforced.
    const_as_enum: bool = False
    largest_min_items: int | None = None
    needs_items: bool = False
    needs_root_properties: bool = False
    #: Every object must say `additionalProperties: false`.
    closed: bool = False
    all_required: bool = False
    #: False where `nullable: true` and `anyOf` stand in for a list of types.
    type_lists: bool = True
    limits: Limits | None = None
    evidence: tuple[Evidence, ...] = ()
    #: Whether a particular case is refused, where the evidence for the rules does not tell.
    cases: tuple[Evidence, ...] = ()

    @property
    def typed(self) -> bool:
        """Whether every value needs a type, and every object its listed properties."""
        return self.keywords is not None
