"""The models behind each name that a client may ask for."""

import os
from functools import lru_cache
from inspect import signature
from typing import Any

from toolwire.client.model import Model
from toolwire.core.errors import InputError, NotFoundError
from toolwire.core.json import JSON
from toolwire.gateway.config import Config, secret
from toolwire.profiles.models import model_data
from toolwire.profiles.providers import provider_for, providers

MAX_NAME_CHARS = 256

#: Request headers that go on to a provider: the dialect that reads it, its name and its value.
Passed = tuple[tuple[str, str, str], ...]

_OPTIONS = signature(Model).parameters.keys() - {"spec", "api_key"}


class Catalogue:
    """Raises `InputError` for an alias that cannot work."""

    def __init__(self, config: Config) -> None:
        self._aliases = {
            name: {"model": entry} if isinstance(entry, str) else entry
            for name, entry in config.models.items()
        }
        #: The models to try for a name, in order. They are kept, as each learns from refusals.
        self.models = lru_cache(256)(self._models)
        for name in self._aliases:
            try:
                self.models(name, ())
            except (InputError, NotFoundError, TypeError, ValueError) as error:
                raise InputError(f"models.{name}: {error}") from None

    def names(self) -> list[str]:
        """The aliases, then the main model of each provider that has a key in the environment."""
        families = model_data()["families"]
        mains = {
            provider.profile: f"{provider.name}:{main}"
            for provider in reversed(providers().values())
            if (main := families[provider.profile].get("main"))
            and not provider.places
            and provider.base_url
            and any(map(os.environ.get, provider.keys))
        }
        return [*self._aliases, *sorted(mains.values())]

    def _models(self, name: str, passed: Passed) -> tuple[Model, ...]:
        if name not in self._aliases:
            _check_public(name)
        return tuple([_model(entry, passed) for entry in self._entries(name, ()).values()])

    def _entries(self, name: str, within: tuple[str, ...]) -> dict[str, JSON]:
        """The table of `name`, then those of its fallbacks and of theirs, each once."""
        entry: JSON = self._aliases.get(name, {"model": name})
        fallback: str | list[str] = entry.get("fallback", [])
        entries = {name: entry}
        for other in [fallback] if isinstance(fallback, str) else fallback:
            if other not in within:
                entries |= self._entries(other, (*within, name))
        return entries


def _check_public(name: str) -> None:
    try:
        provider, model = provider_for(name)
    except InputError as error:
        text = f"{error} Or make it an alias, under [models] in the gateway's config."
        raise NotFoundError(text, code="model_not_found") from None
    if provider.in_process and model:
        raise NotFoundError(
            f"A client cannot name a file. Ask for {provider.name!r} alone, or for an alias.",
            code="model_not_found",
        )


def _model(entry: JSON, passed: Passed) -> Model:
    options: dict[str, Any] = {key: value for key, value in entry.items() if key != "fallback"}
    if not (spec := options.pop("model", None)):
        raise InputError('The table needs model = "provider:name".')
    variable = options.pop("api_key_env", None)
    if unknown := options.keys() - _OPTIONS:
        known = ", ".join(sorted({*_OPTIONS, "api_key_env", "fallback"}))
        raise InputError(f"Option {min(unknown)!r} is unknown. Use any of: {known}.")
    if variable is not None:
        options["api_key"] = secret(variable, "api_key_env")
    dialect = provider_for(spec)[0].dialect
    headers = {name: value for reader, name, value in passed if reader == dialect}
    return Model(spec, **options | {"headers": headers | options.get("headers", {})})
