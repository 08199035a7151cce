"""A provider that costs next to nothing, for measuring what stands in front of it.

It speaks Anthropic's Messages on loopback, and prints its port. A plain request gets one call. A
stream repeats its prompt, `GROUP/SIZE/MARK`, in its text and in two calls, and ends only when all
SIZE streams of its group have begun. That is what makes them concurrent.
"""

import asyncio
from collections import defaultdict

from aiohttp import web

from toolwire.core.json import dumps, loads
from toolwire.core.messages import Message, Reasoning, Text, ToolCall
from toolwire.core.replies import Reply, Usage
from toolwire.dialects.codec import codec
from toolwire.dialects.wire import new_id

WIRE = codec("anthropic")
begun = defaultdict(int)
all_begun = defaultdict(asyncio.Event)


def reply(text, queries):
    thinking = Reasoning("Hm.", {"type": "thinking", "thinking": "Hm.", "signature": "c2ln" * 50})
    calls = [
        ToolCall(new_id("toolu_"), "tool_0", dumps({"query": query}).decode()) for query in queries
    ]
    message = Message("assistant", (thinking, Text(text), *calls))
    return Reply(message, "tool_calls", usage=Usage(900, 40), model="claude-sonnet-4-5")


async def messages(request):
    body = loads(await request.read())
    if not body.get("stream"):
        answer = dumps(WIRE.encode_reply(reply("Let me look.", ["orders"])))
        return web.Response(body=answer, content_type="application/json")
    prompt = WIRE.decode_messages(body["messages"])[0].text
    group, size, _ = prompt.split("/")
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    encoder = WIRE.stream_encoder(new_id("msg_"), body["model"])
    await response.write(encoder.start() + encoder.text(prompt))
    begun[group] += 1
    if begun[group] >= int(size):
        all_begun[group].set()
    await all_begun[group].wait()
    for number in range(10):
        await response.write(encoder.text(f" {number}"))
        await asyncio.sleep(0)
    await response.write(encoder.finish(reply("", [f"{prompt} a", f"{prompt} b"])))
    return response


async def main():
    app = web.Application(client_max_size=2**26)
    app.router.add_post("/v1/messages", messages)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())
