"""A model at a provider, with the settings and connection options to use for it."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from toolwire.client.chain import Chain, Exchange
from toolwire.client.endpoint import Credential, Endpoint
from toolwire.client.prompts import Prompt, ToolLike, as_choice, as_declaration, read_conversation
from toolwire.core.errors import InputError
from toolwire.core.flow import Flow, adrive, drive
from toolwire.core.json import JSON, dumps, loads
from toolwire.core.messages import Message, Text
from toolwire.core.options import typed
from toolwire.core.replies import Reply
from toolwire.core.requests import Request, Settings
from toolwire.core.tools import Builtin, ToolChoice
from toolwire.dialects.codec import codec
from toolwire.profiles.models import profile_for
from toolwire.profiles.providers import provider_for

_MAX_CHAINS = 32
_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max", "auto")


class Model:
    """`provider:name`, and how to call it. Safe to share between threads and event loops.

    Building one sends nothing and needs no key. With `base_url`, no key is read from the
    environment. `timeout` is the longest silence, in seconds. docs/models.md lists every option.

    >>> Model("anthropic:claude-sonnet-5-6", api_key="sk-secret", effort="low")
    Model('anthropic:claude-sonnet-5-6')
    """

    def __init__(
        self,
        spec: str,
        *,
        base_url: str | None = None,
        api_key: Credential | None = None,
        max_tokens: int | None = None,
        effort: str | None = None,
        thinking_budget: int | None = None,
        temperature: float | None = None,
        top_p: float | None = None,
        top_k: int | None = None,
        seed: int | None = None,
        presence_penalty: float | None = None,
        frequency_penalty: float | None = None,
        stop: str | Sequence[str] | None = None,
        extra_body: JSON | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = 600,
        connect_timeout: float = 10,
        retries: int = 2,
        proxy: str | None = None,
        ca_bundle: str | os.PathLike[str] | None = None,
        project: str | None = None,
        region: str | None = None,
        profile: Mapping[str, Any] | None = None,
        recover_text_calls: bool = False,
    ) -> None:
        self.provider, self.name = provider_for(spec)
        self.spec = f"{self.provider.name}:{self.name}".removesuffix(":")
        #: Replaced when a refusal shows that one of its rules is out of date.
        self.profile = profile_for(self.provider.profile, self.name or None, profile)
        self.settings = _settings(
            max_tokens=max_tokens,
            effort=effort,
            thinking_budget=thinking_budget,
            temperature=temperature,
            top_p=top_p,
            top_k=top_k,
            seed=seed,
            presence_penalty=presence_penalty,
            frequency_penalty=frequency_penalty,
            stop=(stop,) if isinstance(stop, str) else stop,
        )
        self.extra_body = self.provider.body | _extra_body(extra_body, self.provider.dialect)
        self.timeout = _seconds("timeout", timeout)
        self.connect_timeout = _seconds("connect_timeout", connect_timeout)
        if not isinstance(retries, int) or retries < 0:
            raise InputError(f"retries must be a whole number, 0 or more, not {retries!r}.")
        self.retries = retries
        self.recover_text_calls = recover_text_calls
        self.endpoint = Endpoint(
            self.provider,
            self.name,
            base_url=base_url,
            api_key=api_key,
            headers=typed("headers", headers or {}, dict[str, str]),
            places=typed("a place", {"project": project, "region": region}, dict[str, str | None]),
            proxy=typed("proxy", proxy, str | None),
            ca_bundle=os.fspath(ca_bundle) if ca_bundle else None,
        )
        self._chains: dict[tuple[Hashable, ...], Chain] = {}

    def __repr__(self) -> str:
        return f"Model({self.spec!r})"

    @property
    def issuer(self) -> str:
        """Who may be sent the reasoning state that this model gives."""
        return self.endpoint.issuer

    def generate(
        self,
        prompt_or_messages: Prompt | Iterable[Any],
        *,
        tools: Iterable[ToolLike] = (),
        instructions: str | None = None,
        tool_choice: ToolChoice | str | None = None,
    ) -> Reply:
        """Ask for one turn. Its calls are neither validated nor run, so check `stop` first."""
        return drive(self._generate(prompt_or_messages, tools, instructions, tool_choice))

    async def agenerate(
        self,
        prompt_or_messages: Prompt | Iterable[Any],
        *,
        tools: Iterable[ToolLike] = (),
        instructions: str | None = None,
        tool_choice: ToolChoice | str | None = None,
    ) -> Reply:
        """`generate`, on an event loop."""
        return await adrive(self._generate(prompt_or_messages, tools, instructions, tool_choice))

    def _generate(
        self,
        given: Prompt | Iterable[Any],
        tools: Iterable[ToolLike],
        instructions: str | None,
        choice: ToolChoice | str | None,
    ) -> Flow[Reply]:
        messages = read_conversation(given)
        if instructions:
            messages.insert(0, Message("system", (Text(typed("instructions", instructions, str)),)))
        exchange = Exchange()
        request = Request(messages=messages, choice=as_choice(choice))
        reply = yield from self._chain(tools).ask(request, exchange)
        return replace(reply, notes=tuple(exchange.notes)) if exchange.notes else reply

    def _chain(self, tools: Iterable[ToolLike]) -> Chain:
        """The compiled form of `tools`, kept for the next call."""
        if isinstance(tools, str | dict) or not isinstance(tools, Iterable):
            raise InputError("tools takes a list: tools=[...].")
        items = list(tools)
        try:
            # The caller may change a dict later, so it counts by its content.
            key = tuple([dumps(it) if isinstance(it, dict | Builtin) else it for it in items])
            chain = self._chains.get(key)
        except TypeError, RecursionError:
            return Chain([self], [as_declaration(item) for item in items])
        if chain is None:
            if len(self._chains) >= _MAX_CHAINS:
                self._chains.clear()
            chain = self._chains[key] = Chain([self], [as_declaration(item) for item in items])
        return chain


def as_model(model: str | Model) -> Model:
    return model if isinstance(model, Model) else Model(model)


def _settings(**given: Any) -> Settings:
    settings: Settings = typed("A setting", given, Settings)
    if settings.max_tokens is not None and settings.max_tokens < 1:
        raise InputError(f"max_tokens must be 1 or more, not {settings.max_tokens}.")
    if settings.effort not in (None, *_EFFORTS):
        raise InputError(
            f"effort {settings.effort!r} is unknown. Use one of: {', '.join(_EFFORTS)}."
        )
    return settings


def _seconds(name: str, value: float) -> float:
    if not isinstance(value, int | float) or not 0 < value <= 1e6:
        raise InputError(f"{name} must be above 0 and at most 1e6 seconds, not {value!r}.")
    return value


def _extra_body(fields: JSON | None, dialect: str) -> JSON:
    if not fields:
        return {}
    try:
        copy: JSON = typed("extra_body", loads(dumps(fields)), JSON)
    except (TypeError, RecursionError) as error:
        raise InputError(f"extra_body must be plain JSON ({error}).") from None
    if taken := copy.keys() & {"tools", "stream", codec(dialect).MESSAGES_FIELD}:
        raise InputError(
            f"extra_body would replace {min(taken)!r}, which toolwire writes. Leave it out; "
            "a vendor's built-in tool goes in tools=, as a dict."
        )
    return copy
