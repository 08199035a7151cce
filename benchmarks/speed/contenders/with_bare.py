"""The floor: the same exchanges and their JSON, with no dialect, no tools and no checks."""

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
        head = f"POST {url.path} HTTP/1.1\r\ncontent-length: %d\r\n\r\n".encode()
        with socket.create_connection((url.hostname, url.port), timeout=60) as connection:
            for body in self.bodies(prompt, stream=True):
                connection.sendall(head % len(body) + body)
                pieces = [b""]
                while not pieces[-1].endswith(b"0\r\n\r\n"):
                    pieces.append(connection.recv(2**16))
                    parse_events(pieces[-1])
        return answer_in(b"".join(pieces))

    async def astream(self, prompt):
        for body in self.bodies(prompt, stream=True):
            async with self.session.post(self.url, data=body) as response:
                pieces = []
                while piece := await response.content.readany():
                    pieces.append(piece)
                    parse_events(piece)
        return answer_in(b"".join(pieces))


def parse_events(piece):
    for event in piece.split(b"data: {")[1:]:
        data, whole, _ = event.partition(b"\n")
        if whole:
            json.decode(b"{" + data)


def answer_in(data):
    return re.search(rb"I was shown .*? results\.", data)[0].decode()
