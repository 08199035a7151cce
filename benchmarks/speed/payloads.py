"""The requests to convert."""

import json
import os
from pathlib import Path

from scenario import ARGUMENTS, MAX_TOKENS, MODELS, declarations


def request(dialect, edition, talk="", tool_count=12, exchanges=5):
    """Some tools, exchanges of four messages each, and a new prompt, in Chat or Anthropic format.

    `edition` sets its schemas apart, and `talk` its messages.
    """
    chat, tools, messages = dialect == "openai-chat", declarations(tool_count, edition), []
    for turn in range(exchanges):
        n = f"{turn}{talk}"
        id, name, args = f"call_{n}", f"report_{turn}", {"city": f"Town {n}", **ARGUMENTS}
        result = json.dumps({"proof": f"receipt-{n}", "detail": "Mild and dry."})
        messages.append({"role": "user", "content": f"Question {n}: how is the weather there?"})
        if chat:
            function = {"name": name, "arguments": json.dumps(args)}
            call = {"id": id, "type": "function", "function": function}
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": id, "content": result})
        else:
            call = {"type": "tool_use", "id": id, "name": name, "input": args}
            messages.append({"role": "assistant", "content": [call]})
            block = {"type": "tool_result", "tool_use_id": id, "content": result}
            messages.append({"role": "user", "content": [block]})
        messages.append({"role": "assistant", "content": f"Answer {n}: it is mild and dry."})
    messages.append({"role": "user", "content": f"Thank you. And tomorrow{talk}?"})
    if chat:
        tools = [{"type": "function", "function": tool} for tool in tools]
    else:
        tools = [{"input_schema": tool.pop("parameters"), **tool} for tool in tools]
    fields = {"model": MODELS[dialect], "max_tokens": MAX_TOKENS}
    return {**fields, "messages": messages, "tools": tools}


def recorded(dialect):
    """Each distinct request of the corpus as text, but for those with a URL, which peers fetch."""
    with Path(os.environ["TOOLWIRE_CORPUS"], "traffic", f"{dialect}.jsonl").open("rb") as lines:
        texts = [json.dumps(body) for line in lines if (body := json.loads(line)["request"])]
    return [text for text in dict.fromkeys(texts) if "://" not in text]


def afresh(text, limit):
    """A recorded request with this `limit` on its tokens, and schemas that are this limit's own."""

    def marked(node):
        is_schema = node.get("type") == "object" and "properties" in node
        return (
            node | {"description": f"{node.get('description', '')}{limit:x}"} if is_schema else node
        )

    body = json.loads(text, object_hook=marked)
    body.pop("max_completion_tokens", None)
    return json.loads(json.dumps(body | {"max_tokens": limit}))
