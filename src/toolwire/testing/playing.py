"""Turns one step of a script into the response that the vendor would send."""

import re
from itertools import takewhile

from msgspec.structs import replace

from toolwire.core.json import dumps
from toolwire.core.messages import Message, Opaque, Origin, Part, Reasoning, Text, ToolCall
from toolwire.core.replies import Reply, Stop, Usage
from toolwire.dialects.codec import codec
from toolwire.dialects.wire import new_id
from toolwire.testing.faults import error_frame, error_response
from toolwire.testing.server import Response
from toolwire.testing.signatures import TIED_CALL, sign
from toolwire.testing.steps import Action, Drop, Fail, Hang, Received, Say

_REPLY_IDS = {"openai-chat": "chatcmpl-", "openai-responses": "resp_", "anthropic": "msg_"}
_ENDING = re.compile(
    rb'"finish_reason":"|"type":"message_delta"'
    rb'|"type":"response\.(?:completed|incomplete|failed)"'
)
_WORDS = re.compile(r"\s*\S+|\s+")


def play(action: Action, received: Received) -> Response:
    if isinstance(action, Say):
        return Response(200, _content(action, received), delay=action.delay)
    if isinstance(action, Fail) and not (action.after and received.stream):
        return error_response(received.dialect, action)
    response = Response(0)
    if action.after:
        content = _content(action.after, received)
        if isinstance(content, bytes):
            content = content[: len(content) // 2]
        else:
            content = _unfinished(content)
            if isinstance(action, Fail):
                content.append(error_frame(received.dialect, action, len(content)))
        response = Response(200, content, delay=action.after.delay)
    if isinstance(action, Drop | Hang):
        response.fault = "drop" if isinstance(action, Drop) else "hang"
    return response


def _unfinished(events: list[bytes]) -> list[bytes]:
    """All of the content, and nothing that says that the reply has ended."""
    kept = takewhile(lambda event: not _ENDING.search(event), events)
    # Gemini's last event also holds the calls.
    return [re.sub(rb',"finishReason":"\w+"', b"", event) for event in kept]


def _content(say: Say, received: Received) -> bytes | list[bytes]:
    reply = _reply(say, received)
    if not received.stream:
        return dumps(codec(received.dialect).encode_reply(reply))
    encoder = codec(received.dialect).stream_encoder(reply.id or "", received.model)
    pieces = [encoder.start()]
    # Text sent ahead would overtake the reasoning.
    if say.reasoning is None:
        pieces += map(encoder.text, _WORDS.findall(reply.text))
    pieces.append(encoder.finish(reply))
    return [event + b"\n\n" for event in b"".join(pieces).split(b"\n\n") if event]


def _reply(say: Say, received: Received) -> Reply:
    dialect = received.dialect
    calls, stop = _calls(say, received)
    refused = stop == "refusal"
    parts: list[Part] = [Text(say.text)] if say.text and not refused else []
    parts += calls
    first = -len(calls)  # The first call, or else the text.
    if dialect == "gemini" and parts and (calls or say.reasoning is not None):
        parts[first] = replace(parts[first], extra={"thoughtSignature": sign(received)})
    if say.reasoning is not None:
        parts.insert(0, reasoning := _reasoning(say.reasoning, received))
        if dialect == "openai-responses" and calls and not calls[0].free_text:
            tied = reasoning.data["id"].replace("rs_", TIED_CALL)
            parts[first] = replace(parts[first], extra={"id": tied})
    if dialect == "anthropic" and stop == "pause":
        search = {"type": "server_tool_use", "id": new_id("srvtoolu_"), "name": "web_search"}
        parts.append(Opaque({**search, "input": {"query": "example"}}))
    continued = dialect == "gemini" and stop == "pause"
    written = len(say.text) + len(say.reasoning or "") + sum(len(c.arguments) for c in calls)
    read = int(received.headers["content-length"])
    return Reply(
        Message("assistant", tuple(parts), Origin(dialect)),
        stop,
        usage=say.usage or Usage(read // 4, written // 4 + 1),
        detail=say.text if refused else "",
        id=new_id(_REPLY_IDS.get(dialect, "")),
        model=received.model,
        extra={"candidates": [{"continuationToken": sign(received)}]} if continued else None,
    )


def _calls(say: Say, received: Received) -> tuple[list[ToolCall], Stop]:
    dialect = received.dialect
    calls: list[ToolCall] = []
    stop: Stop = "tool_calls" if say.calls else "end"
    for call in say.calls:
        if not isinstance(call, ToolCall):
            name, arguments, *chosen = call
            text = arguments if isinstance(arguments, str) else dumps(arguments).decode()
            call = ToolCall(chosen[0] if chosen else call_id(received), name, text)
        # A format that holds arguments as an object can only report that they were broken.
        as_object = dialect == "gemini" or (dialect == "anthropic" and not received.stream)
        if as_object and call.args is None:
            stop = "malformed"
            if dialect == "gemini":
                continue
            call = replace(call, arguments="{}")
        calls.append(call)
    return calls, say.stop or stop


def call_id(received: Received) -> str:
    return new_id("toolu_" if received.dialect == "anthropic" else "call_")


def _reasoning(text: str, received: Received) -> Reasoning:
    match received.dialect:
        case "anthropic":
            block = {"type": "thinking", "thinking": text, "signature": sign(received, text)}
            return Reasoning(text, block)
        case "openai-responses":
            item_id = new_id("rs_")
            summary = [{"type": "summary_text", "text": text}] if text else []
            item = {"type": "reasoning", "id": item_id, "summary": summary}
            return Reasoning(text, {**item, "encrypted_content": sign(received)})
        case "gemini":
            return Reasoning(text, {"text": text, "thought": True})
        case "openai-chat":
            return Reasoning(text, {"reasoning_content": text})
