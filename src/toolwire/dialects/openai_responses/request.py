"""A Responses request.

Spelling: `input-text`, a lone user message as a string.
"""

from collections.abc import Sequence

from toolwire.core.json import JSON
from toolwire.core.messages import Message, Text
from toolwire.core.requests import Request
from toolwire.dialects import openai_shared as shared
from toolwire.dialects.extras import extra_of, leftovers, restored
from toolwire.dialects.openai_responses.messages import ORIGIN, decode_messages, encode_messages
from toolwire.dialects.openai_responses.tools import NAME, decode_tools, encode_tools
from toolwire.dialects.turns import leading, message_from
from toolwire.dialects.wire import flag

_SERVER_STATE = ("previous_response_id", "conversation", "prompt")


def decode_request(body: JSON) -> Request:
    rest = leftovers(body, ("model",)) or {}
    items = rest.pop("input", ())
    is_text = isinstance(items, str)
    messages = [Message("user", (Text(items),))] if is_text else decode_messages(items)
    if "instructions" in rest:
        words = (Text(rest.pop("instructions")),)
        messages.insert(0, message_from(ORIGIN, "system", words, None))

    reasoning, text = rest.pop("reasoning", {}), rest.pop("text", {})
    settings, stated = shared.decode_common(rest, "max_output_tokens", reasoning.get("effort"))
    lost: list[str] = []
    output = shared.decode_output(text.get("format"), "/text/format", lost)
    if text == {"format": {"type": "text"}}:
        stated["text"], text = text, {}
    return Request(
        model=body.get("model"),
        messages=messages,
        tools=decode_tools(rest.pop("tools", ())),
        choice=shared.decode_choice(rest, lost),
        output=output,
        settings=settings,
        stream=flag("stream", rest.pop("stream", None)),
        extra=extra_of(
            rest,
            stated,
            reasoning=leftovers(reasoning, ("effort",)),
            text=leftovers(text, ("format",) if output else ()),
            _unread=lost,
        ),
        dialect=NAME,
        server_state=tuple(field for field in _SERVER_STATE if rest.get(field)),
        spellings=frozenset({"input-text"} if is_text else ()),
    )


def encode_request(request: Request) -> JSON:
    messages = request.messages
    body: JSON = {} if request.model is None else {"model": request.model}
    if count := leading(messages, _is_instruction):
        body["instructions"], messages = _joined(messages[:count]), messages[count:]
    body["input"] = items = encode_messages(messages)
    if "input-text" in request.spellings and _is_lone_text(items):
        body["input"] = items[0]["content"]
    if request.tools:
        body["tools"] = encode_tools(request.tools)
    if request.choice:
        body |= shared.encode_choice(request, _tagged)
    if request.output:
        body["text"] = {"format": shared.encode_output(request.output, _tagged)}
    if effort := shared.encode_settings(request.settings, "max_output_tokens", body):
        body["reasoning"] = {"effort": effort}
    if request.stream:
        body["stream"] = True
    return restored(body, request.extra)


def _is_instruction(message: Message) -> bool:
    return not message.extra and all(type(p) is Text and not p.extra for p in message.parts)


def _joined(messages: Sequence[Message]) -> str:
    return "\n\n".join([p.text for message in messages for p in message.parts if type(p) is Text])


def _is_lone_text(items: list[JSON]) -> bool:
    is_lone = len(items) == 1 and items[0].get("role") == "user"
    return is_lone and isinstance(items[0]["content"], str)


def _tagged(kind: str, fields: JSON) -> JSON:
    return {"type": kind, **fields}
