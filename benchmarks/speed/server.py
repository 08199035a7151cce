"""A loopback model that obeys the script in the last prompt. It prints its port and serves.

It never parses a request, so that it leaves the cores to the clients.
"""

import asyncio
import json
import re
import time
from contextlib import suppress
from functools import lru_cache

import replies
import scenario

DIALECTS = {
    b"/chat/completions": replies.chat,
    b"/responses": replies.responses,
    b"/messages": replies.anthropic,
    b"Content": replies.gemini,
}
PAUSE_SECONDS = 0.0002
OK = b"HTTP/1.1 200 OK\r\ncontent-type: %s\r\n%s\r\n\r\n"


@lru_cache(maxsize=4096)
def receipt(number, events):
    return scenario.receipt("".join(scenario.city(number, events)), **scenario.ARGUMENTS).encode()


@lru_cache(maxsize=256)
def response(dialect, stream, text, numbers, events):
    """What to write, in as many pieces as there are events."""
    calls = [(f"call_{n}", f"report_{n % 12}", scenario.city(n, events)) for n in numbers]
    whole, streamed = dialect(text, calls)
    if not stream:
        body = json.dumps(whole).encode()
        return [OK % (b"application/json", b"content-length: %d" % len(body)) + body]
    chunks = [b"%x\r\n%s\r\n" % (len(one), one) for one in [*map(frame, streamed), b""]]
    return [OK % (b"text/event-stream", b"transfer-encoding: chunked"), *chunks]


def frame(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, separators=(',', ':'))}\n\n".encode()


def respond(line, body):
    dialect = next(dialect for path, dialect in DIALECTS.items() if path in line)
    stream = b":stream" in line or b'"stream":true' in body or b'"stream": true' in body
    start = body.rindex(b"<script ") + len(b"<script ")
    until, parallel, events, paced = map(int, body[start : body.index(b">", start)].split())
    if (done := body.count(b"receipt-")) < until:
        return response(dialect, stream, None, range(done, done + parallel), events), paced
    found = set(re.findall(rb"receipt-\d+", body))
    right = sum(receipt(number, events) in found for number in range(done))
    text = scenario.answer(body.count(scenario.TOOL_MARK.encode()), right)
    return response(dialect, stream, text, (), 0), False


async def serve(reader, writer):
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while head := await reader.readuntil(b"\r\n\r\n"):
            length = re.search(rb"(?i)content-length: *(\d+)", head)
            pieces, paced = respond(head.split()[1], await reader.readexactly(int(length[1])))
            for piece in pieces if paced else [b"".join(pieces)]:
                writer.write(piece)
                await writer.drain()
                if paced:
                    time.sleep(PAUSE_SECONDS)  # The event loop's own timer is too coarse.
    writer.close()


async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=1024, limit=2**24)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
