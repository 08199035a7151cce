"""What is asked of a model, and what counts as right."""

import hashlib
from typing import Any, Literal

import msgspec
from msgspec import Struct

from toolwire.core.json import JSON
from toolwire.core.messages import Message
from toolwire.core.tools import Declaration

#: In `forbidden_tools`, forbids any call.
EVERY_TOOL = "*"


class Expected(Struct, frozen=True, forbid_unknown_fields=True):
    """A call that should be made. The values of `args` may hold matchers."""

    tool: str
    args: JSON = {}


class Task(Struct, frozen=True, omit_defaults=True):
    """What makes a case run the whole loop."""

    mocks: JSON = {}
    state: JSON = {}
    approve: tuple[str, ...] = ()
    max_steps: int = 10
    expected_state: JSON | None = None
    expected_answer: Any = None
    forbidden_tools: tuple[str, ...] = ()


class Case(Struct, frozen=True, omit_defaults=True):
    id: str
    #: As `file:line`.
    place: str
    input: str
    #: Each entry is one right answer: its calls, in any order. The first is the main one.
    accepted: tuple[tuple[Expected, ...], ...]
    history: tuple[Message, ...] = ()
    instructions: str | None = None
    tags: tuple[str, ...] = ()
    near: tuple[str, ...] = ()
    task: Task | None = None
    #: A BFCL case brings its own tools and is scored by BFCL's rules; in `bfcl-relevance`, any
    #: call is right.
    rules: Literal["toolwire", "bfcl", "bfcl-relevance"] = "toolwire"
    tools: tuple[Declaration, ...] | None = None


def digest(*values: Any) -> str:
    """A short fingerprint of JSON-like values, whatever the order of their keys."""
    encoded = msgspec.json.encode(values, order="deterministic")
    return hashlib.blake2b(encoded, digest_size=8).hexdigest()
