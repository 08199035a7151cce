"""The providers that a model string can name, read from data/providers.toml."""

import tomllib
from collections.abc import Container
from functools import cache
from pathlib import Path

import msgspec

from toolwire.core.errors import InputError
from toolwire.core.json import JSON
from toolwire.core.tools import Dialect


class Provider(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where a provider is and how it is called."""

    name: str
    dialect: Dialect
    #: The family of model profiles.
    profile: str
    #: The default base URL, those of regions that break its pattern, and what overrides both.
    base_url: str = ""
    region_urls: dict[str, str] = {}
    url_variable: str = ""
    #: Added to a base URL that has no path.
    root: str = ""
    #: When a path holds `{model}`, the body does not.
    path: str = "/chat/completions"
    stream_path: str = ""
    #: What a model's name may start with, which the path already says.
    model_prefix: str = ""
    #: The variables that give `{project}` and `{region}`, and their values without any.
    places: dict[str, tuple[str, ...]] = {}
    default_places: dict[str, str] = {}
    #: The header for an `api_key` argument. `authorization` means a bearer token.
    key_header: str = "authorization"
    #: Variables that may hold a key, first one first, each with its header.
    keys: dict[str, str] = {}
    key_optional: bool = False
    headers: dict[str, str] = {}
    header_variables: dict[str, str] = {}
    #: A variable that holds more headers, one `Name: value` a line.
    header_lines_variable: str = ""
    #: Request fields that need a flag in a header: the header, the flag's name and its version.
    flags: dict[str, tuple[str, str, str]] = {}
    #: Fields of every request.
    body: JSON = {}
    #: The provider's id in genai-prices.
    prices: str | None = None
    #: toolwire starts the server itself, and the model's name is optional.
    in_process: bool = False

    def headers_for(self, fields: Container[str], headers: dict[str, str]) -> dict[str, str]:
        """`headers` with the flags that `fields` need, unless some version of one is there."""
        for field, (header, flag, version) in self.flags.items():
            if field in fields and flag not in (given := headers.get(header, "")):
                headers = headers | {header: f"{given},{flag}{version}".lstrip(",")}
        return headers


@cache
def providers() -> dict[str, Provider]:
    """Every provider, by name."""
    rows = tomllib.loads((Path(__file__).parent / "data" / "providers.toml").read_text("utf-8"))
    for name, row in rows.items():
        rows[name] = {**rows.get(row.pop("like", None), {}), **row, "name": name}
    return msgspec.convert(rows, dict[str, Provider])


def provider_for(spec: str) -> tuple[Provider, str]:
    """The provider and the model's name in `provider:name`.

    >>> provider, name = provider_for("ollama:qwen3:8b")
    >>> provider.dialect, name
    ('openai-chat', 'qwen3:8b')
    """
    if not isinstance(spec, str):
        raise InputError(f"A model is a string 'provider:name', not a {type(spec).__name__}.")
    prefix, _, name = spec.partition(":")
    provider = providers().get(prefix.strip().lower())
    if provider is None:
        raise InputError(
            f"Model {spec!r} names no known provider. Write it as 'provider:name', such as "
            f"'anthropic:claude-sonnet-5-6'. The providers are {', '.join(providers())}."
        )
    if not name.strip() and not provider.in_process:
        raise InputError(f"Model {spec!r} has no name. Write it as '{provider.name}:NAME'.")
    return provider, name.strip()
