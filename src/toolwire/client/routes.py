"""How to reach a server: its address, the proxy on the way and the certificates to trust."""

import os
from functools import lru_cache
from urllib.parse import SplitResult, unquote, urlsplit
lazy import ssl
lazy from base64 import b64encode
lazy from pathlib import Path
lazy from urllib import request

from msgspec import Struct

from toolwire.core.errors import InputError

_PORTS = {"http": 80, "https": 443}


class Address(Struct, frozen=True):
    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority}"

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == _PORTS[self.scheme] else f"{host}:{self.port}"


class Route(Struct, frozen=True, cache_hash=True):
    """Requests with equal routes share connections."""

    server: Address
    proxy: Address | None = None
    #: The value of `Proxy-Authorization`.
    proxy_login: str | None = None
    ca_bundle: str | None = None

    def __repr__(self) -> str:
        return f"{self.server} through the proxy {self.proxy}" if self.proxy else str(self.server)

    @property
    def proxy_headers(self) -> dict[str, str]:
        return {"Proxy-Authorization": self.proxy_login} if self.proxy_login else {}

    @property
    def tls(self) -> ssl.SSLContext | None:
        """The context that checks the server and the proxy, or None if neither speaks TLS."""
        secure = "https" in (self.server.scheme, self.proxy and self.proxy.scheme)
        return _tls_context(self.ca_bundle) if secure else None


def split_url(url: str, source: str) -> tuple[Address, SplitResult]:
    """Check a URL. The error names its `source` and not the URL, which may hold a password."""
    try:
        parts = urlsplit(url.strip())
        host = parts.hostname or ""
        if parts.scheme in _PORTS and host and " " not in host and host.isprintable():
            port = parts.port or _PORTS[parts.scheme]
            return Address(parts.scheme, host.encode("idna").decode(), port), parts
    except ValueError, AttributeError:
        pass
    raise InputError(f"{source} must be a URL such as https://HOST or http://HOST:PORT.")


def route_to(server: Address, proxy: str | None, ca_bundle: str | None) -> Route:
    """`proxy` None leaves the choice to the environment, and an empty one goes direct."""
    ca_bundle = ca_bundle or os.environ.get("SSL_CERT_FILE") or None
    source = "proxy"
    if proxy is None:
        proxy, source = _environment_proxy(server), f"{server.scheme.upper()}_PROXY or ALL_PROXY"
    if not proxy:
        return Route(server, ca_bundle=ca_bundle)
    address, parts = split_url(proxy if "://" in proxy else f"http://{proxy}", source)
    login = None
    if parts.username is not None:
        pair = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        login = f"Basic {b64encode(pair.encode()).decode()}"
    return Route(server, address, login, ca_bundle)


def _environment_proxy(server: Address) -> str | None:
    names = (f"{server.scheme}_proxy", "all_proxy")
    if not any(name in os.environ or name.upper() in os.environ for name in names):
        return None
    if request.proxy_bypass(f"{server.host}:{server.port}"):
        return None
    proxies = request.getproxies()
    return proxies.get(server.scheme) or proxies.get("all")


@lru_cache(maxsize=16)
def _tls_context(bundle: str | None) -> ssl.SSLContext:
    try:
        if bundle and Path(bundle).is_dir():
            return ssl.create_default_context(capath=bundle)
        return ssl.create_default_context(cafile=bundle)
    except OSError as error:
        raise InputError(
            f"The CA bundle {bundle} cannot be read ({error.strerror}). Point ca_bundle or "
            "SSL_CERT_FILE to a PEM file."
        ) from None
