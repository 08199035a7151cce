"""A loopback HTTP server that can also misbehave on purpose."""

import socket
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Literal

from toolwire.core.errors import InputError

MAX_BODY_BYTES = 64 * 2**20


@dataclass
class Response:
    #: 0 sends nothing.
    status: int
    #: One body, or the frames of an event stream.
    content: bytes | Sequence[bytes] = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    delay: float = 0
    #: How to leave the response unfinished.
    fault: Literal["drop", "hang"] | None = None


class Server(ThreadingTCPServer):
    """Serves each POST with `answer(path, headers, body)`, on one thread per connection."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, port: int, answer: Callable[[str, dict[str, str], bytes], Response]) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            raise InputError(f"Cannot listen on port {port}: {error}. Choose another.") from None
        self.answer = answer
        self.stopping = threading.Event()
        self._connections: set[socket.socket] = set()
        self._thread = threading.Thread(target=self._serve, name="toolwire-mock", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self.stopping.set()
        # A last connection wakes the listener, where `shutdown` would wait for its next poll.
        with socket.socket() as waker:
            waker.connect_ex(self.server_address)
            self._thread.join()
        self.server_close()
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _serve(self) -> None:
        while not self.stopping.is_set():
            self.handle_request()

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().close_request(request)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def handle(self) -> None:
        with suppress(OSError):  # The client left.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = headers.get("content-length", "")
        if not length.isdecimal():
            return self.send_error(411)
        if float(length) > MAX_BODY_BYTES:
            return self.send_error(413)
        response = self.server.answer(self.path, headers, self.rfile.read(int(length)))
        if response.delay:
            self.server.stopping.wait(response.delay)
        if response.status:
            self._send(response)
        if response.fault == "hang":
            self.rfile.read()
        if response.fault:
            self.close_connection = True
        return None

    def _send(self, response: Response) -> None:
        content = response.content
        if isinstance(content, bytes):
            # Promising more than is sent is what leaves a body unfinished.
            length = len(content) * (2 if response.fault else 1)
            headers = {"content-type": "application/json", "content-length": str(length)}
            pieces = [content]
        else:
            headers = {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
            frames = content if response.fault else [*content, b""]
            pieces = [b"%x\r\n%s\r\n" % (len(frame), frame) for frame in frames]
        headers.update({name.lower(): value for name, value in response.headers.items()})
        self.send_response_only(response.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"".join(pieces))
