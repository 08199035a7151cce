"""The mock provider: routes a request, refuses it as its vendor would, or plays the next step."""

import re
from collections import deque
from collections.abc import Callable
from typing import Any, Self
from urllib.parse import unquote

from toolwire.core.errors import InputError
from toolwire.core.json import loads
from toolwire.core.tools import Dialect
from toolwire.dialects.codec import codec
from toolwire.testing.checks import Refused, check
from toolwire.testing.faults import error_response
from toolwire.testing.improvising import improvise
from toolwire.testing.playing import play
from toolwire.testing.server import Response, Server
from toolwire.testing.signatures import verify
from toolwire.testing.steps import Action, Fail, Received, Say, Step
lazy from toolwire.client.model import Model
lazy from toolwire.profiles.providers import provider_for

_ROUTES: dict[Dialect, re.Pattern[str]] = {
    "openai-chat": re.compile(r"(?:/deployments/(?P<model>[^/]+))?/chat/completions$"),
    "openai-responses": re.compile(r"/responses$"),
    "anthropic": re.compile(
        r"/messages$|/models?/(?P<model>.+)(?::rawPredict|:(?P<stream>streamRawPredict)|/invoke)$"
    ),
    "gemini": re.compile(
        r"/models/(?P<model>.+):(?:generateContent|(?P<stream>streamGenerateContent))$"
    ),
}
_MODELS = {
    "openai-chat": "openai-chat:gpt-5.4",
    "openai-responses": "openai:gpt-6-sol",
    "anthropic": "anthropic:claude-sonnet-5-6",
    "gemini": "gemini:gemini-3.8-flash",
}
_KEY = "mock-key"


class MockProvider:
    """A loopback server that speaks all four dialects. It listens from creation until `close`.

    With `checks=False` it also accepts the requests that a vendor would refuse.
    """

    def __init__(self, *, port: int = 0, checks: bool = True) -> None:
        self.checks = checks
        self.requests: list[Received] = []
        #: Answers whenever the script is empty.
        self.responder: Callable[[Received], Action | str] = improvise
        self._script: deque[Step] = deque()
        self._failure: BaseException | None = None
        self._server = Server(port, self._answer)
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop serving. Raises the first exception of a step, which no client could see."""
        if not self._server.stopping.is_set():
            self._server.stop()
            if self._failure:
                raise self._failure

    def script(self, *steps: Step) -> None:
        """Queue one step for each request to come. A refused request takes none."""
        self._script.extend([step if callable(step) else _action(step) for step in steps])

    def base_url(self, dialect: str) -> str:
        """The base URL as the official SDK of `dialect` takes it."""
        openai = dialect == "openai" or codec(dialect).NAME.startswith("openai")
        return f"{self.url}/v1" if openai else self.url

    def env(self) -> dict[str, str]:
        """Variables that point toolwire and the official SDKs here, with a dummy key."""
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": _KEY,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": _KEY,
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GOOGLE_API_KEY": _KEY,
        }

    def model(self, spec: str, **options: Any) -> Model:
        """A model served here. `spec` is a dialect or `provider:name`."""
        spec = _MODELS.get(spec, spec)
        base_url = self.base_url(provider_for(spec)[0].dialect)
        return Model(spec, **{"base_url": base_url, "api_key": _KEY, **options})

    def record(self, received: Received) -> None:
        """Called for each request, just before its response is sent."""
        self.requests.append(received)

    def _answer(self, path: str, headers: dict[str, str], content: bytes) -> Response:
        bare = unquote(path.partition("?")[0])
        dialect = next((name for name, route in _ROUTES.items() if route.search(bare)), None)
        if dialect is None:
            return error_response("openai-chat", Fail(404, f"Invalid URL (POST {bare})"))
        try:
            body = loads(content)
        except ValueError:
            body = None
        if not isinstance(body, dict):
            return error_response(dialect, Fail(400, "The request body is not a JSON object."))
        named = next(_ROUTES[dialect].finditer(bare)).groupdict()
        model = str(named.get("model") or body.get("model") or "")
        stream = bool(named.get("stream") or body.get("stream"))
        received = Received(dialect, model, path, headers, body, stream=stream)
        try:
            response = play(self._next(received), received)
        except BaseException as error:  # Includes pytest's own failures. `close` raises it.
            self._failure = self._failure or error
            response = error_response(dialect, Fail(400, f"The mock's step failed: {error!r}"))
        received.status = response.status
        self.record(received)
        return response

    def _next(self, received: Received) -> Action:
        if self.checks:
            path, headers = received.path, received.headers
            try:
                check(received.dialect, received.body, received.model, path=path, headers=headers)
                verify(received)
            except Refused as refused:
                received.refusal = str(refused)
                return Fail(refused.status, received.refusal, code=refused.code)
        try:
            step = self._script.popleft()
        except IndexError:
            step = self.responder
        return _action(step(received) if callable(step) else step)


def _action(step: object) -> Action:
    if isinstance(step, str):
        return Say(step)
    if not isinstance(step, Action):
        raise InputError(f"{step!r} is no step. Use text, Say, Fail, Cut, Drop or Hang.")
    return step
