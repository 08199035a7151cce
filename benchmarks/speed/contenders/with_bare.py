"""The floor: the same exchanges and their JSON, with no dialect, no tools and no checks."""

import asyncio
import re
import socket
from urllib.parse import urlsplit

import aiohttp
import scenario
from msgspec import Raw, json

PATHS = {
    "openai-chat": "/chat/completions",
    "openai-responses": "/responses",
    "anthropic": "/v1/messages",
    "gemini": "/v1beta/models/any:generateContent",
}


class client:
    def __init__(self, dialect, url, functions, is_async=False):
        self.url, self.results = url + PATHS[dialect], {}
        self.tools = Raw(json.encode(scenario.declarations(len(functions))))
        if is_async:
            self.session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))

    def bodies(self, prompt, stream):
        """A round's two requests. The results are known in advance."""
        if prompt not in self.results:
            count, _, events, _ = map(int, re.findall(r"\d+", prompt))
            cities = ["".join(scenario.city(n, events)) for n in range(count)]
            self.results[prompt] = [scenario.receipt(city, **scenario.ARGUMENTS) for city in cities]
        for said in ([prompt], [prompt, *self.results[prompt]]):
            yield json.encode({"stream": stream, "tools": self.tools, "messages": said})

    async def arun(self, prompt):
        for body in self.bodies(prompt, stream=False):
            async with self.session.post(self.url, data=body) as response:
                json.decode(data := await response.read())
        return answer_in(data)

    def stream(self, prompt):
        url = urlsplit(self.url)
        with socket.create_connection((url.hostname, url.port), timeout=60) as connection:
            for body in self.bodies(prompt, stream=True):
                connection.sendall(framed(url, body))
                pieces = [b""]
                while not pieces[-1].endswith(b"0\r\n\r\n"):
                    pieces.append(connection.recv(2**16))
                    parse_events(pieces[-1])
        return answer_in(b"".join(pieces))

    async def astream(self, prompt):
        url, loop = urlsplit(self.url), asyncio.get_running_loop()
        transport, inbox = await loop.create_connection(Inbox, url.hostname, url.port)
        transport.max_size = 2**16  # As in toolwire: the usual 256 KiB costs page faults.
        for body in self.bodies(prompt, stream=True):
            transport.write(framed(url, body))
            pieces = inbox.pieces = [b""]
            while not pieces[-1].endswith(b"0\r\n\r\n"):
                inbox.arrival = loop.create_future()
                await inbox.arrival
                parse_events(pieces[-1])
        transport.close()
        return answer_in(b"".join(pieces))


class Inbox(asyncio.Protocol):
    def data_received(self, data):
        self.pieces.append(data)
        self.arrival.set_result(None)


def framed(url, body):
    return f"POST {url.path} HTTP/1.1\r\ncontent-length: {len(body)}\r\n\r\n".encode() + body


def parse_events(piece):
    for event in piece.split(b"data: {")[1:]:
        data, whole, _ = event.partition(b"\n")
        if whole:
            json.decode(b"{" + data)


def answer_in(data):
    return re.search(rb"I was shown .*? results\.", data)[0].decode()
