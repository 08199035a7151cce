"""A Chat request.

Spellings:
- `max_tokens`: that field, not `max_completion_tokens`.
- `choice-any`: Mistral's `any`, not `required`.
- `no-stream-usage`: a stream does not ask for usage.
- `functions`: the legacy `functions`, `function_call` and role `function`.
"""

from toolwire.core.json import JSON
from toolwire.core.requests import Request
from toolwire.dialects import openai_shared as shared
from toolwire.dialects.extras import extra_of, leftovers, restored
from toolwire.dialects.openai_chat.messages import decode_messages, encode_messages
from toolwire.dialects.openai_chat.tools import NAME, decode_tools, encode_tools, tagged
from toolwire.dialects.wire import flag


def decode_request(body: JSON) -> Request:
    rest = leftovers(body, ("model", "messages")) or {}
    spellings, limit_field = [], "max_completion_tokens"
    lost: list[str] = []
    if "max_tokens" in rest:
        spellings.append("max_tokens")
        if limit_field in rest:
            del rest["max_tokens"]
            lost.append("/max_tokens")
        else:
            limit_field = "max_tokens"
    if rest.get("tool_choice") == "any":
        spellings.append("choice-any")
    if rest.get("stream") and not _take_stream_usage(rest):
        spellings.append("no-stream-usage")
    if "functions" in rest and "tools" not in rest:
        spellings.append("functions")
        _from_legacy(rest)
    # Groq's `default` is no amount, and no one else knows it.
    effort = (
        None if rest.get("reasoning_effort") == "default" else rest.pop("reasoning_effort", None)
    )
    settings, stated = shared.decode_common(rest, limit_field, effort)
    if output := shared.decode_output(rest.get("response_format"), "/response_format", lost):
        del rest["response_format"]
    elif rest.get("response_format") == {"type": "text"}:
        stated["response_format"] = rest.pop("response_format")
    return Request(
        model=body.get("model"),
        messages=decode_messages(body["messages"]),
        tools=decode_tools(rest.pop("tools", ())),
        choice=shared.decode_choice(rest, lost),
        output=output,
        settings=settings,
        stream=flag("stream", rest.pop("stream", None)),
        cache=rest.pop("cache_control", None),
        extra=extra_of(rest, stated, _unread=lost),
        dialect=NAME,
        spellings=frozenset(spellings),
    )


def _take_stream_usage(rest: JSON) -> bool:
    options = dict(rest.pop("stream_options", {}))
    wanted = options.pop("include_usage", False)
    if options:
        rest["stream_options"] = options
    return flag("include_usage", wanted)


def _from_legacy(rest: JSON) -> None:
    rest["tools"] = [tagged("function", function) for function in rest.pop("functions")]
    if choice := rest.pop("function_call", None):
        rest["tool_choice"] = choice if isinstance(choice, str) else tagged("function", choice)


def encode_request(request: Request) -> JSON:
    spellings = request.spellings
    limit_field = "max_tokens" if "max_tokens" in spellings else "max_completion_tokens"
    body: JSON = {} if request.model is None else {"model": request.model}
    body["messages"] = encode_messages(request.messages)
    if request.tools:
        body["tools"] = encode_tools(request.tools)
    if request.choice:
        body |= shared.encode_choice(request, tagged)
    if request.output:
        body["response_format"] = shared.encode_output(request.output, tagged)
    if (effort := shared.encode_settings(request.settings, limit_field, body)) is not None:
        body["reasoning_effort"] = effort
    if request.cache is not None:
        body["cache_control"] = request.cache
    if request.stream:
        body["stream"] = True
        if "no-stream-usage" not in spellings:
            body["stream_options"] = {"include_usage": True}
    if "choice-any" in spellings and body.get("tool_choice") == "required":
        body["tool_choice"] = "any"
    if "functions" in spellings:
        _to_legacy(body, request)
    return restored(body, request.extra)


def _to_legacy(body: JSON, request: Request) -> None:
    """Respell `body` with the legacy fields, if they can say all that it says."""
    choice = body.get("tool_choice", {})
    if (
        any(len(message.calls) > 1 for message in request.messages)
        or any(tool["type"] != "function" for tool in body.get("tools", ()))
        or not (choice in ({}, "auto", "none") or "function" in choice)
    ):
        return
    if "tools" in body:
        body["functions"] = [tool["function"] for tool in body.pop("tools")]
    if body.pop("tool_choice", None):
        body["function_call"] = choice if isinstance(choice, str) else choice["function"]
    name = ""
    for entry in body["messages"]:
        if "function" in entry.get("tool_calls", [{}])[0]:
            entry["function_call"] = entry.pop("tool_calls")[0]["function"]
            name = entry["function_call"]["name"]
        elif entry["role"] == "tool" and name:
            del entry["tool_call_id"]
            entry.update(role="function", name=name)
