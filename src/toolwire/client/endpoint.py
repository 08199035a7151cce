"""Where one model's requests go and which key they carry, from arguments and the environment."""

import os
import re
from binascii import a2b_base64
from collections.abc import Callable, Mapping
from typing import NamedTuple
from urllib.parse import quote

from toolwire.client.routes import Address, Route, route_to, split_url
from toolwire.core.errors import AuthenticationError, InputError
from toolwire.core.flow import Blocking, Flow, drive
from toolwire.profiles.providers import Provider
lazy from toolwire.client.local import serve

Credential = str | Callable[[], str]

_HEADERS = {
    "content-type": "application/json",
    "accept-encoding": "identity",
    "user-agent": "toolwire",
}
_URL_MARKS = "/%:@!$&'()*+,;="


class Destination(NamedTuple):
    route: Route
    target: str
    stream_target: str
    headers: dict[str, str]


class Endpoint:
    """The environment gives the destination at the first request, and the key at each one."""

    def __init__(
        self,
        provider: Provider,
        model: str,
        *,
        base_url: str | None,
        api_key: Credential | None,
        headers: Mapping[str, str],
        places: Mapping[str, str | None],
        proxy: str | None,
        ca_bundle: str | None,
    ) -> None:
        if not (api_key is None or isinstance(api_key, str) or callable(api_key)):
            raise InputError("api_key must be a string, or a function that returns one.")
        for name, value in places.items():
            if value is not None and name not in provider.places:
                raise InputError(f"Provider {provider.name!r} takes no {name}. Leave it out.")
        self._provider, self._model, self._places = provider, model, places
        self._base_url, self._api_key = base_url, api_key
        self._proxy, self._ca_bundle = proxy, ca_bundle
        self._headers = {name.lower(): _checked(name, value) for name, value in headers.items()}
        self._destination: Destination | None = None
        self._issuer: str | None = None
        if base_url is not None:
            self._base()

    @property
    def issuer(self) -> str:
        """The provider and its base URL: who may be sent the opaque state that it gave."""
        if self._issuer:
            return self._issuer
        try:
            server, path, _ = self._base()
        except InputError:
            return self._provider.name
        return f"{self._provider.name} {server}{path}"

    @property
    def key_source(self) -> str:
        """Where the key comes from, as a sentence."""
        provider = self._provider
        if self._api_key is not None:
            return "It is in api_key."
        if self._base_url is not None:
            instead = provider.url_variable and f" Give the URL in {provider.url_variable} instead."
            return f"A base URL given as an option gets none from the environment.{instead}"
        return f"It is in {next(filter(os.environ.get, provider.keys), 'headers')}."

    def require_key(self) -> None:
        """Raise now what a request would raise for want of a key."""
        if not (self._provider.in_process or callable(self._api_key)):
            drive(self._credential())

    def locate(self) -> Flow[Destination]:
        """The destination, with this request's credential among its headers."""
        if self._destination is None:
            if self._provider.in_process and self._base_url is None:
                base_url, self._api_key = yield Blocking(serve, self._model)
                # Its port differs from process to process, and no proxy can reach it.
                self._issuer, self._proxy, self._base_url = self._provider.name, "", base_url
            credential = yield from self._credential()
            self._destination, self._issuer = self._resolve(), self.issuer
        else:
            credential = yield from self._credential()
        route, target, stream_target, headers = self._destination
        return Destination(route, target, stream_target, credential | headers)

    def _credential(self) -> Flow[dict[str, str]]:
        provider, key = self._provider, self._api_key
        if callable(key):
            return _key_header(provider.key_header, (yield Blocking(_call, key)), "api_key")
        if key:
            return _key_header(provider.key_header, key, "api_key")
        if self._base_url is not None:
            return {}
        for variable, header in provider.keys.items():
            if key is None and (found := os.environ.get(variable)):
                return _key_header(header, found, variable)
        if provider.key_optional or self._headers.keys() & {
            "authorization",
            *provider.keys.values(),
        }:
            return {}
        if key is not None:
            raise AuthenticationError("api_key is empty. Pass a key, or leave the argument out.")
        raise AuthenticationError(
            f"There is no key. Set {' or '.join(provider.keys)}.",
            code="missing_key",
        )

    def _resolve(self) -> Destination:
        provider = self._provider
        server, root, query = self._base()
        fields = {
            name: self._place(name) for name in provider.places if f"{{{name}}}" in provider.path
        }
        fields["model"] = quote(self._model.removeprefix(provider.model_prefix), safe="@")
        target, stream_target = (
            root + path.format_map(fields) + (query and ("&" if "?" in path else "?") + query)
            for path in (provider.path, provider.stream_path or provider.path)
        )
        headers = _HEADERS | provider.headers
        for variable, header in provider.header_variables.items():
            if self._base_url is None and (value := os.environ.get(variable)):
                headers[header] = _checked(header, value)
        if self._base_url is None:
            for line in os.environ.get(provider.header_lines_variable, "").splitlines():
                name, colon, text = line.partition(":")
                if colon:
                    headers[name.strip().lower()] = _checked(name.strip(), text)
        route = route_to(server, self._proxy, self._ca_bundle)
        return Destination(route, target, stream_target, headers | self._headers)

    def _base(self) -> tuple[Address, str, str]:
        """The base URL's server, path and query."""
        provider, url, source = self._provider, self._base_url, "base_url"
        if url is None:
            url, source = os.environ.get(provider.url_variable), provider.url_variable
            if not url and not provider.base_url:
                raise InputError(f"Provider {provider.name!r} needs {source}, or base_url=.")
            if not url:
                region = self._place("region") if "region" in provider.places else ""
                url = provider.region_urls.get(region) or provider.base_url.format(region=region)
        server, parts = split_url(url, source)
        if parts.username is not None:
            raise InputError(f"{source} holds a login. Pass it in api_key= or headers= instead.")
        path = quote(parts.path.rstrip("/"), _URL_MARKS) or provider.root
        return server, path, quote(parts.query, _URL_MARKS)

    def _place(self, name: str) -> str:
        provider, variables = self._provider, self._provider.places[name]
        given = (
            self._places[name],
            *map(os.environ.get, variables),
            provider.default_places.get(name),
        )
        value = next(filter(None, given), "")
        # A region becomes part of the host's name, which decides who gets the key.
        if not re.fullmatch(r"[\w-]+" if name == "region" else r"\w[\w.:-]*", value, re.ASCII):
            raise InputError(
                f"Provider {provider.name!r} needs a {name}{value and f', and {value!r} is none'}. "
                f"Set {' or '.join(variables)}, or pass {name}= to Model."
            )
        return value


def redact(text: str, destination: Destination) -> str:
    """`text` without the credentials that went to `destination`, should a server echo them."""
    query = destination.target.partition("?")[2]
    pairs = [*destination.headers.items(), *destination.route.proxy_headers.items()]
    secrets = [
        value.rpartition(" ")[2]
        for name, value in pairs + re.findall(r"([^&=]+)=([^&]*)", query)
        if re.search("auth|key|token|secret|cookie", name, re.IGNORECASE)
    ]
    if login := destination.route.proxy_login:
        secrets.append(a2b_base64(login.split()[1]).decode().partition(":")[2])
    for secret in secrets:
        # Anything shorter is a placeholder, and may be an ordinary word of the message.
        if len(secret) >= 6:
            for spelling in (secret, secret.replace("/", "\\/"), quote(secret, safe="")):
                text = text.replace(spelling, "[redacted]")
            if len(secret) > 12:  # A message that quotes the body may cut the key short.
                text = re.sub(rf"{re.escape(secret[:12])}[\w./+=~-]*", "[redacted]", text)
    return text


def _call(function: Callable[[], str]) -> str:
    try:
        key = function()
    except Exception as error:
        raise AuthenticationError(f"The api_key function raised {type(error).__name__}.") from error
    if not isinstance(key, str):
        raise InputError(f"The api_key function must return a string, not a {type(key).__name__}.")
    return key


def _key_header(header: str, key: str, source: str) -> dict[str, str]:
    key = key.strip()
    if not (key and key.isascii() and key.isprintable()):
        raise AuthenticationError(
            f"{source} is blank, or holds a line break or a character outside ASCII. Copy it anew."
        )
    return {header: f"Bearer {key}" if header == "authorization" else key}


def _checked(name: str, value: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
        raise InputError("A name in headers holds a space or another character that HTTP forbids.")
    if not (value.isascii() and value.strip().isprintable()):
        raise InputError(f"Header {name!r} must be one line of ASCII text.")
    return value.strip()
