"""The record of a change that toolwire made on the way to or from a provider."""

from typing import Literal

from msgspec import Struct

Level = Literal["rewritten", "relaxed", "dropped"]


class Note(Struct, frozen=True, omit_defaults=True, cache_hash=True, gc=False):
    """One change that is more than a change of envelope.

    `level` is `rewritten` (lossless), `relaxed` (toolwire enforces it in the provider's place) or
    `dropped`. `code` is stable and in kebab case. `path` is a JSON Pointer into what was given:
    into the input schema when `tool` is set, and into the request otherwise.
    """

    code: str
    level: Level
    path: str
    message: str
    tool: str | None = None

    def __str__(self) -> str:
        place = f"{self.tool or ''}{self.path}"
        return f"{self.level}: {place}{': ' if place else ''}{self.message} [{self.code}]"
