"""An MCP server of the handshake era, written without the SDK so that it can misbehave.

As a script it speaks stdio. Its arguments are quirks, and it logs each method to the file `LOG`.
"""

import json
import os
import sys
import time
from pathlib import Path

NAMES = ["echo", "reply", "pid", "crash", "hang", "files.read"]
OPEN = {"type": "object", "additionalProperties": True}
TOOLS = [{"name": name, "description": name, "inputSchema": OPEN} for name in NAMES]
TOOLS[0]["annotations"] = {"readOnlyHint": True}
TOOLS[2]["inputSchema"] = {}
TOOLS[5]["inputSchema"] = {"type": "object", "properties": {"path": {"type": "string"}}}


def text(value):
    return {"content": [{"type": "text", "text": str(value)}]}


def answer(message, quirks=()):
    """The `result` or `error` member that answers a request, or None for silence."""
    params = message.get("params") or {}
    match message["method"], params.get("name"):
        case "initialize", _:
            hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            return {"result": {**hello, "serverInfo": {"name": "plain", "version": "1"}}}
        case "tools/list", _:
            start = int(params.get("cursor") or 0)
            last = "2" if "loop" in quirks else None
            cursor = str(start + 2) if start + 2 < len(TOOLS) else last
            page = {"tools": TOOLS[start : start + 2]}
            return {"result": {**page, "nextCursor": cursor} if cursor else page}
        case "tools/call", "reply":
            return params["arguments"]
        case "tools/call", "pid":
            return {"result": text(os.getpid())}
        case "tools/call", "crash":
            os._exit(1)
        case "tools/call", "hang":
            return None
        case "tools/call", _:
            return {"result": text(json.dumps(params))}
    if "fragile" in quirks:
        os._exit(1)
    code = -32602 if "-32602" in quirks else -32601
    return None if "silent" in quirks else {"error": {"code": code, "message": "Unknown method."}}


def main(quirks):
    if "noisy" in quirks:
        print("Listening on stdio", flush=True)
    for line in sys.stdin:
        message = json.loads(line)
        if "LOG" in os.environ:
            with Path(os.environ["LOG"]).open("a") as log:
                print(message["method"], file=log)
        if "noisy" in quirks:
            print("x" * 2**20, file=sys.stderr)
        if "id" in message and (body := answer(message, quirks)):
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **body}), flush=True)
    if "stubborn" in quirks:
        time.sleep(60)


if __name__ == "__main__":
    main(sys.argv[1:])
