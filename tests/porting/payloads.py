"""Small Chat payloads, and ways to look at what they become."""

import json

import toolwire as tw
from toolwire.core.messages import Media, Text, ToolResult
from toolwire.dialects.parsing import decode_request
from toolwire.testing.checks import refusal

CHAT, RESPONSES, ANTHROPIC, GEMINI = "openai-chat", "openai-responses", "anthropic", "gemini"
OTHERS = [RESPONSES, ANTHROPIC, GEMINI]
ALL = [CHAT, *OTHERS]
OLD_CLAUDE = "claude-sonnet-4-5"
USER = {"role": "user", "content": "Go."}


def obj(required=(), **properties):
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {**schema, "additionalProperties": False}


def function(name, schema=None, **more):
    fields = {"name": name, "description": "Does it.", "parameters": schema or obj(), **more}
    return {"type": "function", "function": fields}


def calls(*made, content=None, **more):
    """An assistant turn, from (id, name) or (id, name, arguments)."""
    wires = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": [*text, "{}"][0]}}
        for id, name, *text in made
    ]
    return {"role": "assistant", "content": content, "tool_calls": wires, **more}


def result(id, content="ok"):
    return {"role": "tool", "tool_call_id": id, "content": content}


def chat(*messages, tools=("a", "b"), **fields):
    declared = [function(tool) if isinstance(tool, str) else tool for tool in tools]
    body = {"model": "gpt-5", "messages": [USER, *messages], **fields}
    return {**body, "tools": declared} if declared else body


def claude(*messages, model=OLD_CLAUDE, **fields):
    tools = [{"name": "a", "description": "Does it.", "input_schema": obj()}]
    body = {"model": model, "max_tokens": 4000, "messages": [USER, *messages], "tools": tools}
    return {**body, **fields}


def port(payload, to, model=None):
    """Convert, and insist that the input is untouched and the mock's checks accept the result."""
    before = json.dumps(payload)
    converted = tw.convert(payload, to, model=model)
    assert json.dumps(payload) == before
    assert to not in ALL or refusal(to, converted.payload, converted.model) is None
    return converted


def codes(converted):
    return {note.code for note in converted.notes}


def parts(body, kind, dialect=None):
    """Every part of one class in a request, those inside results too."""
    found = []
    for message in decode_request(body, dialect).messages:
        for part in message.parts:
            inner = part.parts if isinstance(part, ToolResult) and kind in (Text, Media) else ()
            found += [each for each in (part, *inner) if isinstance(each, kind)]
    return found
