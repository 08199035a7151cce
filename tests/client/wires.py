"""Loopback servers that write raw bytes, for what a well-behaved mock never does."""

import json
import select
import socket
import socketserver
import threading
from contextlib import suppress
from http.client import parse_headers

from toolwire.client.chain import Chain, Exchange
from toolwire.client.model import Model
from toolwire.client.prompts import user_message
from toolwire.core.flow import adrive, aiterate, drive, iterate
from toolwire.core.requests import Request

ANSWER = {"choices": [{"message": {"role": "assistant", "content": "hi"}, "finish_reason": "stop"}]}
STREAM_HEAD = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


def http(body=ANSWER, status=200, headers=""):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return f"HTTP/1.1 {status} X\r\nContent-Length: {len(body)}\r\n{headers}\r\n".encode() + body


def event(text, finish=None):
    data = {"choices": [{"index": 0, "delta": {"content": text}, "finish_reason": finish}]}
    return f"data: {json.dumps(data)}\n\n".encode()


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


class Wire(socketserver.ThreadingTCPServer):
    """Each step is bytes to send, None to hang up, or a function of the socket that gives either.

    It is a proxy too: it tunnels a CONNECT to that port on loopback.
    """

    daemon_threads, request_queue_size = True, 1024

    def __init__(self, steps, tls=None):
        super().__init__(("127.0.0.1", 0), None)
        self.steps, self.tls = list(steps), tls
        self.requests, self.connections = [], []
        self.left = threading.Event()
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def model(self, **options):
        return Model("openai-chat:m", **{"base_url": self.url, "retries": 0, **options})

    def finish_request(self, peer, address):
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            peer = self.tls.wrap_socket(peer, server_side=True) if self.tls else peer
            self.connections.append(peer)
            with peer, peer.makefile("rb") as reader:
                while (line := reader.readline().decode()) and self._answer(peer, reader, line):
                    pass
        self.left.set()

    def _answer(self, peer, reader, line):
        method, target, _ = line.split()
        headers = {name.lower(): value for name, value in parse_headers(reader).items()}
        reader.read(int(headers.get("content-length", 0)))
        self.requests.append((target, headers))
        if method == "CONNECT":
            return _tunnel(peer, int(target.rpartition(":")[2]))
        step = self.steps.pop(0) if self.steps else http()
        if (data := step(peer) if callable(step) else step) is not None:
            peer.sendall(data)
        return data is not None


def _tunnel(peer, port):
    with socket.create_connection(("127.0.0.1", port)) as server:
        peer.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        while data := (source := select.select([peer, server], [], [])[0][0]).recv(2**16):
            (server if source is peer else peer).sendall(data)


def ask(models, *, exchange=None, tools=(), stream=False, choice=None, **options):
    """The flow of one question to a model, a list of them or a chain."""
    if not isinstance(models, Chain):
        models = Chain(models if isinstance(models, list) else [models], tools)
    request = Request(messages=[user_message("Hello")], stream=stream, choice=choice)
    return models.ask(request, exchange or Exchange(), **options)


class Face:
    """Runs flows either way: blocking, or on the one event loop of `runner`."""

    def __init__(self, runner):
        self.runner = runner

    def __call__(self, flow):
        return self.runner.run(adrive(flow)) if self.runner else drive(flow)

    def watch(self, flow, see):
        """Pass each event to `see`, and abandon the flow once that returns true."""
        result = []

        async def consume():
            events = aiterate(flow, result)
            async for item in events:
                if see(item):
                    await events.aclose()

        if self.runner:
            self.runner.run(consume())
        else:
            events = iterate(flow, result)
            for item in events:
                if see(item):
                    events.close()
        return result[0] if result else None
