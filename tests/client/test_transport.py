import asyncio
import gzip
import os
import socket
import ssl
import subprocess
import sys
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress

import pytest
import trustme

from tests.client.wires import STREAM_HEAD, ask, chunk, event, http
from tests.support import free_port
from toolwire.client import sync_http, transport
from toolwire.client.chain import Chain, Exchange
from toolwire.client.model import Model
from toolwire.core.errors import (
    BadReplyError,
    InputError,
    NetworkError,
    NotFoundError,
    ProviderError,
    RunError,
)
from toolwire.core.events import TextDelta
from toolwire.core.flow import adrive, aiterate, drive
from toolwire.core.messages import Message, Origin, Text
from toolwire.core.requests import Request

END = chunk(event("", "stop") + b"data: [DONE]\n\n") + chunk(b"")
SILENCE = b""
GZIP = "Content-Encoding: gzip\r\n"
BODY = http().partition(b"\r\n\r\n")[2]


def then_hang_up(data):
    return lambda peer: peer.sendall(data)


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    """A private CA's file, and the context of a server that it vouches for."""
    ca, bundle = trustme.CA(), tmp_path_factory.mktemp("ca") / "ca.pem"
    ca.cert_pem.write_to_path(bundle)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert("127.0.0.1").configure_cert(context)
    return bundle, context


def test_a_line_break_in_a_header_is_never_sent(face, wire):
    def post():
        route, target, _, _ = yield from server.model().endpoint.locate()
        yield transport.Post(route, target, {"x-a": "1\r\nx-b: 2"}, {}, 5, 5)

    server = wire()
    with pytest.raises(InputError, match="line break"):
        face(post())
    assert server.left.wait(20)
    assert not server.requests


def test_both_faces_send_the_same_head(wire):
    server = wire()
    drive(ask(server.model(api_key="sk-a")))
    asyncio.run(adrive(ask(server.model(api_key="sk-a"))))
    assert server.requests[0] == server.requests[1]


@pytest.mark.parametrize("role", ["system", "user"])
def test_a_request_that_is_not_json_is_refused(face, wire, role):
    server, odd = wire(), Text("Hello", extra={"odd": object()})
    messages = [Message(role, (odd,), Origin("anthropic")), Message("user", (Text("Hello"),))]
    chain = Chain([Model("anthropic:m", base_url=server.url)])
    with pytest.raises(InputError, match="not JSON"):
        face(chain.ask(Request(messages=messages), Exchange()))
    assert not server.requests


def test_models_share_one_connection(face, wire):
    server = wire(http(), STREAM_HEAD + chunk(event("hi")) + END, http(b"", 404), http())
    assert face(ask(server.model())).text == "hi"
    assert face(ask(server.model(), stream=True)).text == "hi"
    with pytest.raises(NotFoundError):
        face(ask(server.model()))
    assert face(ask(server.model())).text == "hi"
    assert len(server.connections) == 1


def test_a_stale_connections_408_is_no_answer(face, wire):
    server = wire(http(), http(b"", 408, "Connection: close\r\n"), http(), http(b"", 408))
    assert [face(ask(server.model())).text for _ in range(2)] == ["hi", "hi"]
    with pytest.raises(ProviderError, match="408"):
        face(ask(server.model()))


def test_an_upload_that_is_sent_again_has_its_whole_timeout(face, wire, monkeypatch):
    def hang_up_on_the_next(peer):
        peer.sendall(http())
        peer.recv(1)

    monkeypatch.setattr("toolwire.client.response._LAST_BYTES_SECONDS", 0.3)
    server = wire(hang_up_on_the_next, lambda _: time.sleep(0.5) or http())
    face(ask(server.model()))
    assert face(ask(server.model(extra_body={"user": "x" * 2**24}))).text == "hi"


@pytest.mark.parametrize("then", [b"", b": ping\n\n"])
def test_a_finished_stream_does_not_wait_for_its_body_to_end(face, wire, monkeypatch, then):
    def linger(peer):
        peer.sendall(STREAM_HEAD + chunk(event("hi", "stop") + b"data: [DONE]\n\n"))
        while not returned.wait(0.01):
            peer.sendall(then and chunk(then))

    monkeypatch.setattr("toolwire.client.response._LAST_BYTES_SECONDS", 0.05)
    returned, deadline = threading.Event(), time.monotonic() + 20
    try:
        assert face(ask(wire(linger).model(), stream=True, deadline=deadline)).text == "hi"
        assert time.monotonic() < deadline
    finally:
        returned.set()


def test_a_body_that_ends_just_after_its_stream_keeps_the_connection(face, wire):
    def in_two_pieces(peer):
        peer.sendall(STREAM_HEAD + END.removesuffix(chunk(b"")))
        time.sleep(0.05)
        return chunk(b"")

    server = wire(in_two_pieces)
    face(ask(server.model(), stream=True))
    face(ask(server.model()))
    assert len(server.connections) == 1


@pytest.mark.parametrize("stream", [True, False])
def test_an_unreadable_body_is_quoted(face, wire, stream):
    with pytest.raises(BadReplyError, match="starts with b'Warming up'"):
        face(ask(wire(http(b"Warming up")).model(), stream=stream))


@pytest.mark.parametrize("when", ["idle", "in-flight"])
def test_a_stale_connection_is_no_failure(face, wire, when):
    server, exchange = wire(http(), *([None] if when == "in-flight" else [])), Exchange()
    face(ask(server.model()))
    if when == "idle":
        server.connections[0].shutdown(socket.SHUT_RDWR)
    assert face(ask(server.model(), exchange=exchange)).text == "hi"
    assert [attempt.error for attempt in exchange.attempts] == [None]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("step", "connections"),
    [
        pytest.param(b"HTTP/1.1 103 Early Hints\r\nLink: </>\r\n\r\n" + http(), 1, id="interim"),
        pytest.param(http().replace(b"\r\n", b"\n"), 1, id="bare-newlines"),
        pytest.param(STREAM_HEAD + chunk(BODY) + b"0\r\nX: 1\r\n\r\n", 1, id="trailer"),
        pytest.param(http(headers=f"Set-Cookie: {'a' * 30_000}\r\n"), 1, id="long-header"),
        pytest.param(http(headers="Connection: close\r\n"), 2, id="close"),
        pytest.param(then_hang_up(b"HTTP/1.0 200 OK\r\n\r\n" + BODY), 2, id="no-length"),
    ],
)
def test_every_framing_is_read(face, wire, step, connections):
    server = wire(step, http())
    assert [face(ask(server.model())).text for _ in range(2)] == ["hi", "hi"]
    assert len(server.connections) == connections


@pytest.mark.parametrize("surplus", [b"junk", http(b"{}", 500)])
def test_bytes_after_a_reply_reach_no_request(face, wire, surplus):
    server = wire(http() + surplus, http())
    assert [face(ask(server.model())).text for _ in range(2)] == ["hi", "hi"]
    assert len(server.connections) == 2


def test_a_large_request_arrives_whole(face, mock_provider):
    model = mock_provider.model("openai-chat", extra_body={"user": "x" * 2**21})
    face(ask(model))
    assert mock_provider.requests[0].body["user"] == "x" * 2**21


def test_a_large_request_and_reply_cross_tls(face, wire, authority):
    words = "word " * 2**19
    server = wire(*[STREAM_HEAD + chunk(event(words)) + END] * 2, tls=authority[1])
    model = server.model(ca_bundle=authority[0], extra_body={"user": "x" * 2**23})
    assert [face(ask(model, stream=True)).text == words for _ in range(2)] == [True, True]
    assert len(server.connections) == 1


def test_a_new_connection_that_closes_is_a_failure(face, wire):
    server = wire(None)
    with pytest.raises(NetworkError, match="broke"):
        face(ask(server.model()))
    assert len(server.requests) == 1


def test_a_long_idle_connection_is_not_used(wire, monkeypatch):
    monkeypatch.setattr(sync_http, "IDLE_SECONDS", 0)
    server = wire()
    assert [server.model().generate("?").text for _ in range(2)] == ["hi", "hi"]
    assert len(server.connections) == 2


@pytest.mark.parametrize("chunked", [True, False])
def test_each_delta_arrives_before_the_next_is_sent(face, wire, chunked):
    seen, texts, frame = threading.Semaphore(0), [], chunk if chunked else bytes

    def drip(peer):
        peer.sendall(STREAM_HEAD if chunked else b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
        for burst in ("a", "bcd", "e"):
            peer.sendall(b"".join(frame(event(letter)) for letter in burst))
            if not all(seen.acquire(timeout=20) for _ in burst):
                return
        peer.sendall(END if chunked else event("", "stop"))

    def see(delta):
        texts.append(delta.text)
        seen.release()

    assert face.watch(ask(wire(drip).model(), stream=True), see).text == "abcde" == "".join(texts)


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    "response",
    [
        pytest.param(http(headers="Content-Type: text/event-stream\r\n"), id="json"),
        pytest.param(
            http(event("hi", "stop"), headers="Content-Type: application/json\r\n"), id="sse"
        ),
        pytest.param(
            STREAM_HEAD + chunk(b"\n ") + chunk(http().split(b"\r\n")[-1]) + chunk(b""), id="padded"
        ),
    ],
)
def test_the_body_decides_how_it_is_read(face, wire, response, stream):
    events = []
    assert face.watch(ask(wire(response).model(), stream=stream), events.append).text == "hi"
    assert events == ([TextDelta("hi")] if stream else [])


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("step", "error"),
    [
        pytest.param(http(b"<html>Sign in</html>"), BadReplyError, id="html"),
        pytest.param(http(b"\x1f\x8bnot gzip", headers=GZIP), NetworkError, id="bad-gzip"),
        pytest.param(http(b"\xff\x00\x01"), BadReplyError, id="binary"),
        pytest.param(then_hang_up(http()[:-5]), NetworkError, id="short"),
        pytest.param(then_hang_up(b"SSH-2.0\r\n"), NetworkError, id="not-http"),
        pytest.param(then_hang_up(STREAM_HEAD + b"zz\r\n"), NetworkError, id="bad-chunk"),
        pytest.param(b"HTTP/1.1 200 OK\r\nX: " + b"x" * 2**21, NetworkError, id="endless-head"),
    ],
)
def test_a_broken_response_is_a_typed_error(face, wire, step, error, stream):
    with pytest.raises(error):
        face(ask(wire(step).model(), stream=stream))


@pytest.mark.parametrize("stream", [True, False])
def test_an_empty_answer_is_not_called_a_cut_stream(face, wire, stream):
    with pytest.raises(BadReplyError, match="an empty body"):
        face(ask(wire(http(b"")).model(), stream=stream))


@pytest.mark.parametrize("finished", [True, False])
def test_p31_a_dropped_stream_counts_only_if_it_had_ended(face, wire, finished):
    seen = threading.Event()

    def drop(peer):
        peer.sendall(STREAM_HEAD + chunk(event("half", "stop" if finished else None)))
        seen.wait(20)

    flow = ask(wire(drop).model(), stream=True)
    if finished:
        assert face.watch(flow, lambda _: seen.set()).text == "half"
    else:
        with pytest.raises(NetworkError) as caught:
            face.watch(flow, lambda _: seen.set())
        assert caught.value.partial.text == "half"


@pytest.mark.parametrize("sent", [SILENCE, STREAM_HEAD + chunk(event("a"))])
def test_silence_ends_at_the_timeout_or_the_deadline(face, wire, sent):
    with pytest.raises(NetworkError, match=r"within 0\.05 s.*raise timeout"):
        face(ask(wire(sent).model(timeout=0.05), stream=True))
    with pytest.raises(RunError) as caught:
        face(ask(wire(sent).model(), stream=True, deadline=time.monotonic() + 0.05))
    assert caught.value.reason == "max_seconds"


def test_a_trickle_does_not_outlast_the_deadline(face, wire):
    def trickle(peer):
        peer.sendall(STREAM_HEAD)
        while True:
            peer.sendall(chunk(b": ping\n\n"))
            time.sleep(0.005)

    with pytest.raises(RunError, match="max_seconds"):
        face(ask(wire(trickle).model(), stream=True, deadline=time.monotonic() + 0.1))


def test_a_stalled_handshake_ends_at_the_connect_timeout(face):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"https://127.0.0.1:{mute.getsockname()[1]}"
        with pytest.raises(NetworkError, match="raise connect_timeout"):
            face(ask(Model("openai:m", base_url=url, connect_timeout=0.05, retries=0)))


def test_a_server_that_stops_reading_ends_at_the_timeout(face):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        url, bulk = f"http://127.0.0.1:{deaf.getsockname()[1]}", {"padding": "x" * 2**24}
        options = {"timeout": 0.05, "connect_timeout": 3600, "retries": 0, "extra_body": bulk}
        with pytest.raises(NetworkError, match="raise timeout"):
            face(ask(Model("openai:m", base_url=url, **options)))


def test_a_refusal_is_heard_before_the_upload_ends(face):
    def refuse():
        peer, _ = listener.accept()
        peer.recv(100)
        peer.sendall(http({"error": {"message": "Too large."}}, 413))
        return peer

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as threads:
        url, bulk = f"http://127.0.0.1:{listener.getsockname()[1]}", {"padding": "x" * 2**24}
        refusing, timeout = threads.submit(refuse), 600 if face.runner else 0.5
        with pytest.raises(ProviderError) as caught:
            face(ask(Model("openai:m", base_url=url, retries=0, timeout=timeout, extra_body=bulk)))
        refusing.result().close()
    assert caught.value.status == 413


def test_the_timeout_starts_anew_with_each_piece(face, wire):
    def slowly(peer):
        for piece in (b"HTTP/1.1 102 X\r\n\r\n", STREAM_HEAD, *[chunk(event("a"))] * 8):
            peer.sendall(piece)
            time.sleep(0.15)
        return END

    assert face(ask(wire(slowly).model(timeout=1), stream=True)).text == "a" * 8


def test_a_head_may_take_longer_than_the_timeout_if_it_keeps_coming(face, wire):
    def slowly(peer):
        peer.sendall(b"HTTP/1.1 200 OK\r\n")
        for _ in range(8):
            time.sleep(0.15)
            peer.sendall(b"X: 1\r\n")
        return http().partition(b"\r\n")[2]

    assert face(ask(wire(slowly).model(timeout=1))).text == "hi"


def test_bytes_that_hold_no_body_also_start_the_timeout_anew(face, wire):
    def slowly(peer):
        peer.sendall(STREAM_HEAD + chunk(event("a")))
        for _ in range(8):
            time.sleep(0.15)
            peer.sendall(b"0")  # The next chunk's size, padded.
        return END

    assert face(ask(wire(slowly).model(timeout=1), stream=True)).text == "a"


def test_what_came_before_a_malformed_chunk_is_kept(face, wire):
    with pytest.raises(NetworkError, match="broke") as caught:
        face(ask(wire(STREAM_HEAD + chunk(event("half")) + b"zz\r\n").model(), stream=True))
    assert caught.value.partial.text == "half"


def test_a_consumer_that_falls_behind_holds_the_server_back(wire):
    def flood(peer):
        peer.sendall(STREAM_HEAD + chunk(event("a")))
        peer.settimeout(0.5)
        with suppress(TimeoutError):
            for _ in range(100):
                peer.sendall(chunk(b": %s\n\n" % (b"x" * 2**20)))
                sent.append(1)
        stalled.set()

    async def main():
        async with aclosing(aiterate(ask(wire(flood).model(), stream=True), [])) as events:
            await anext(events)
            await asyncio.to_thread(stalled.wait, 20)

    sent, stalled = [], threading.Event()
    asyncio.run(main())
    assert stalled.is_set()
    assert len(sent) < 100


def test_a_consumer_that_catches_up_gets_all_that_was_held_back(wire):
    async def main():
        texts = []
        async for delta in aiterate(ask(wire(body).model(timeout=5), stream=True), []):
            texts.append(delta.text)
            if len(texts) % 100 == 1:
                await asyncio.sleep(0.05)
        return texts

    pieces = [f"{n:05}" * 1000 for n in range(400)]
    body = STREAM_HEAD + b"".join(chunk(event(piece)) for piece in pieces) + END
    assert asyncio.run(main()) == pieces


def test_a_stream_can_be_read_in_tasks_between_keep_alives(wire):
    def slowly(peer):
        peer.sendall(STREAM_HEAD + chunk(event("a")))
        waited.wait(20)
        return chunk(event("b")) + END

    async def main():
        events = aiterate(ask(wire(slowly).model(), stream=True), [])
        first, reading = await anext(events), asyncio.ensure_future(anext(events))
        assert (await asyncio.wait([reading], timeout=0.05))[1] == {reading}
        waited.set()
        return [delta.text for delta in (first, await reading, *[e async for e in events])]

    waited = threading.Event()
    assert asyncio.run(main()) == ["a", "b"]


@pytest.mark.parametrize("held_up", ["consumer", "loop"])
def test_only_the_servers_silence_counts(wire, held_up):
    seen, sent = threading.Event(), threading.Event()

    def in_two_pieces(peer):
        peer.sendall(STREAM_HEAD + chunk(event("a")))
        seen.wait(20)
        peer.sendall(chunk(event("b")) + END)
        sent.set()
        return b""

    def block():
        seen.set()
        sent.wait(20)
        time.sleep(0.6)

    async def main():
        result = []
        flow = ask(wire(in_two_pieces).model(timeout=0.5), stream=True)
        async for delta in aiterate(flow, result):
            if delta.text == "a" and held_up == "loop":
                asyncio.get_running_loop().call_soon(block)
            elif delta.text == "a":
                await asyncio.sleep(0.6)
                seen.set()
        return result[0].text

    assert asyncio.run(main()) == "ab"


def test_an_upload_that_is_given_up_keeps_no_socket(face, monkeypatch):
    opened = []
    for module in ("sync_http", "async_http"):
        monkeypatch.setattr(f"toolwire.client.{module}.keep_alive", opened.append)
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        url, bulk = f"http://127.0.0.1:{deaf.getsockname()[1]}", {"padding": "x" * 2**24}
        with pytest.raises(NetworkError):
            face(ask(Model("openai:m", base_url=url, timeout=0.05, retries=0, extra_body=bulk)))
        assert [connection.fileno() for connection in opened] == [-1]


def test_a_malformed_chunk_does_not_wait_for_the_timeout(face, wire):
    def breaks(peer):
        peer.sendall(STREAM_HEAD + chunk(event("a")))
        seen.wait(20)
        return b"zz\r\n"

    seen = threading.Event()
    with pytest.raises(NetworkError, match="broke"):
        face.watch(ask(wire(breaks).model(timeout=20), stream=True), lambda _: seen.set())


def test_a_slow_consumer_does_not_outlast_the_deadline(face, wire):
    def slowly(delta):
        seen.append(delta)
        time.sleep(max(deadline - time.monotonic(), 0) + 0.01)

    server, seen, deadline = (
        wire(STREAM_HEAD + chunk(event("a") * 50) + END),
        [],
        time.monotonic() + 1,
    )
    with pytest.raises(RunError, match="max_seconds"):
        face.watch(ask(server.model(), stream=True, deadline=deadline), slowly)
    assert len(seen) <= 1


def test_a_refused_connection_names_the_address(face):
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(NetworkError, match=f"openai:m: Could not connect to {url}"):
        face(ask(Model("openai:m", base_url=url, retries=0)))


def test_a_reply_over_the_limit_is_refused_and_not_retried(face, wire, monkeypatch):
    monkeypatch.setattr("toolwire.client.response.MAX_REPLY_BYTES", 50)
    server = wire()
    with pytest.raises(BadReplyError, match="over the limit"):
        face(ask(server.model(retries=2)))
    assert len(server.requests) == 1


def test_an_abandoned_stream_is_closed_and_recorded(face, wire):
    server, exchange = wire(STREAM_HEAD + chunk(event("a"))), Exchange()
    assert face.watch(ask(server.model(), stream=True, exchange=exchange), bool) is None
    assert server.left.wait(20)
    assert [attempt.error for attempt in exchange.attempts] == ["Abandoned"]


@pytest.mark.parametrize("sent", [SILENCE, STREAM_HEAD + chunk(event("a"))])
def test_a_cancelled_request_is_closed(wire, sent):
    asked = threading.Event()
    server = wire(lambda peer: peer.sendall(sent) or asked.set() or SILENCE)

    async def main():
        task = asyncio.create_task(adrive(ask(server.model(), stream=True)))
        await asyncio.to_thread(asked.wait, 20)
        task.cancel()
        return await asyncio.to_thread(server.left.wait, 20), task.cancelled()

    assert asyncio.run(main()) == (True, True)


def test_a_key_follows_no_redirect_and_no_cookie_is_kept(face, wire):
    elsewhere = wire()
    server = wire(http(b"", 307, f"Location: {elsewhere.url}/x\r\nSet-Cookie: a=b\r\n"))
    with pytest.raises(NotFoundError, match="never follows a redirect"):
        face(ask(server.model(api_key="sk-secret")))
    face(ask(server.model()))
    assert not elsewhere.connections
    assert "cookie" not in server.requests[1][1]


def test_a_private_ca_must_be_named(face, wire, authority, monkeypatch):
    bundle, context = authority
    server, exchange = wire(tls=context), Exchange()
    assert face(ask(server.model(ca_bundle=bundle))).text == "hi"
    with pytest.raises(NetworkError, match=r"certificate.*ca_bundle"):
        face(ask(server.model(retries=2), exchange=exchange))
    assert len(exchange.attempts) == 1
    with pytest.raises(NetworkError, match=r"certificate.*not valid for"):
        face(
            ask(
                server.model(
                    ca_bundle=bundle, base_url=server.url.replace("127.0.0.1", "localhost")
                )
            )
        )
    with pytest.raises(InputError, match=r"absent\.pem cannot be read"):
        face(ask(server.model(ca_bundle="absent.pem")))
    monkeypatch.setenv("SSL_CERT_FILE", str(bundle))
    assert face(ask(server.model())).text == "hi"


@pytest.mark.parametrize("secure_proxy", [False, True])
def test_https_is_tunnelled_and_each_side_gets_only_its_own_login(
    face, wire, authority, monkeypatch, secure_proxy
):
    bundle, context = authority
    server, proxy = wire(tls=context), wire(tls=context if secure_proxy else None)
    monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("//", "//me:p%40ss@"))
    model = server.model(ca_bundle=bundle, api_key="sk-secret")
    assert [face(ask(model, deadline=time.monotonic() + 60)).text for _ in range(2)] == ["hi"] * 2
    [(target, headers)] = proxy.requests
    assert target == server.url.removeprefix("https://")
    assert headers["proxy-authorization"] == "Basic bWU6cEBzcw=="
    assert "authorization" not in headers
    assert "proxy-authorization" not in server.requests[0][1]
    assert server.requests[0][1]["host"] == target


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_is_named_as_the_cause(face, wire, monkeypatch, scheme):
    refusal = http(b"Not me:hunter22", 407)
    monkeypatch.setattr("tests.client.wires._tunnel", lambda peer, _: peer.sendall(refusal))
    proxy, url = wire(refusal), f"{scheme}://127.0.0.1:{free_port()}"
    model = Model("openai:m", base_url=url, proxy=proxy.url.replace("//", "//me:hunter22@"))
    with pytest.raises(NetworkError, match="wants a valid login") as caught:
        face(ask(model))
    assert "hunter22" not in str(caught.value)
    assert len(proxy.requests) == 1
    with pytest.raises(NetworkError, match="Check that the proxy is running"):
        face(ask(Model("openai:m", base_url=url, proxy=f"127.0.0.1:{free_port()}", retries=0)))


@pytest.mark.parametrize("password", ["hunter22", "open sesame now"])
def test_a_proxys_password_is_redacted(face, wire, password):
    refusing = wire(http(f"Not me:{password}".encode(), 403))
    proxy = refusing.url.replace("//", f"//me:{password.replace(' ', '%20')}@")
    with pytest.raises(ProviderError, match=r"Not me:\[redacted\]"):
        face(ask(wire().model(proxy=proxy)))


@pytest.mark.parametrize("secure_proxy", [False, True])
def test_http_is_forwarded(face, wire, authority, secure_proxy):
    server, proxy = wire(), wire(tls=authority[1] if secure_proxy else None)
    model = server.model(proxy=proxy.url.replace("//", "//me:p%40ss@"), ca_bundle=authority[0])
    assert [face(ask(model)).text for _ in range(2)] == ["hi"] * 2
    assert len(proxy.connections) == 1
    target, headers = proxy.requests[1]
    assert (target, f"http://{headers['host']}") == (f"{server.url}/chat/completions", server.url)
    assert headers["proxy-authorization"] == "Basic bWU6cEBzcw=="


@pytest.mark.parametrize(
    ("variable", "no_proxy", "option", "proxied"),
    [
        ("HTTP_PROXY", "", None, True),
        ("all_proxy", "example.com", None, True),
        ("HTTPS_PROXY", "", None, False),
        ("HTTP_PROXY", "example.com, 127.0.0.1", None, False),
        ("HTTP_PROXY", "*", None, False),
        ("HTTP_PROXY", "", "", False),
    ],
)
def test_the_environment_chooses_the_proxy(wire, monkeypatch, variable, no_proxy, option, proxied):
    server, proxy = wire(), wire()
    monkeypatch.setenv(variable, proxy.url.removeprefix("http://"))
    monkeypatch.setenv("NO_PROXY", no_proxy)
    server.model(proxy=option).generate("?")
    assert (len(proxy.requests), len(server.requests)) == (proxied, not proxied)


def test_threads_get_their_own_answers(mock_provider):
    mock_provider.responder = lambda received: received.body["messages"][0]["content"]
    model, prompts = mock_provider.model("openai-chat"), [str(number) for number in range(200)]
    with ThreadPoolExecutor(16) as pool:
        assert [reply.text for reply in pool.map(model.generate, prompts)] == prompts


def test_no_cap_stalls_concurrent_streams(wire):
    everyone = threading.Barrier(300)

    def together(peer):
        everyone.wait(60)
        return STREAM_HEAD + chunk(event("hi")) + END

    model = wire(*[together] * everyone.parties).model(connect_timeout=60)

    async def main():
        flows = [adrive(ask(model, stream=True)) for _ in range(everyone.parties)]
        return {reply.text for reply in await asyncio.gather(*flows)}

    assert asyncio.run(main()) == {"hi"}


def program(server, code, *flags):
    """What a fresh interpreter prints to stdout and stderr, with `model` defined."""
    head = f"import toolwire as tw\nmodel = tw.Model('openai-chat:m', base_url={server.url!r})\n"
    done = subprocess.run(
        [sys.executable, *flags, "-c", head + code], capture_output=True, text=True
    )
    return done.stdout + done.stderr


def test_the_blocking_face_imports_nothing_heavy(wire):
    heavy = {"asyncio", "aiohttp", "pydantic", "genai_prices", "urllib.request"}
    code = f"import sys; print(model.generate('?').text, {heavy} & set(sys.modules))"
    assert program(wire(), code, "-W", "error") == "hi set()\n"


def test_a_plain_run_loads_no_store_log_or_schema_compiler(wire):
    unused = {"sqlite3", "toolwire.state.log", "toolwire.schema.shapes", "asyncio"}
    code = f"import sys; print(tw.Agent(model).run('?').text, {unused} & set(sys.modules))"
    assert program(wire(), code) == "hi set()\n"


def test_pools_close_themselves_without_a_warning(wire):
    code = """
import asyncio, gc
for _ in range(3):
    print(asyncio.run(model.agenerate('?')).text)
    gc.collect()
print(len(tw.client.async_http._pools))
asyncio.new_event_loop().run_until_complete(model.agenerate('?'))
"""
    assert program(wire(), code, "-W", "error", "-W", "ignore:unclosed event") == "hi\nhi\nhi\n0\n"


def test_a_loop_closed_by_hand_leaves_no_pool(wire):
    code = """
import asyncio, gc
for _ in range(3):
    loop = asyncio.new_event_loop()
    loop.run_until_complete(model.agenerate('?'))
    loop.close()
    gc.collect()
print(len(tw.client.async_http._pools))
"""
    assert program(wire(), code) == "1\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_opens_its_own_connections(wire):
    code = """
import asyncio, os
def both(runner):
    print(model.generate('?').text, runner.run(model.agenerate('?')).text, flush=True)
with asyncio.Runner() as runner:
    both(runner)
    if not os.fork():
        with asyncio.Runner() as own:
            both(own)
        os._exit(0)
    os.wait()
    both(runner)
"""
    server = wire()
    assert program(server, code, "-W", "ignore::DeprecationWarning") == "hi hi\n" * 3
    assert len(server.connections) == 4


@pytest.mark.parametrize("body", [BODY, event("hi", "stop")], ids=["json", "sse"])
@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("gzip", gzip.compress),
        ("gzip", lambda body: gzip.compress(body[:20]) + gzip.compress(body[20:])),
        ("GZip", gzip.compress),
        ("x-gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("deflate", lambda body: zlib.compress(body, wbits=-15)),
    ],
)
def test_a_body_that_was_compressed_unasked_is_read(face, wire, body, name, pack):
    head = STREAM_HEAD.replace(b"OK", f"OK\r\nContent-Encoding: {name}".encode())

    def drip(peer):
        peer.sendall(head)
        for byte in pack(body):
            peer.sendall(chunk(bytes([byte])))
        return chunk(b"")

    assert face(ask(wire(drip).model(), stream=True)).text == "hi"


def test_the_size_limit_applies_after_decompression(face, wire, monkeypatch):
    monkeypatch.setattr("toolwire.client.response.MAX_REPLY_BYTES", 10_000)
    with pytest.raises(BadReplyError, match="over the limit"):
        face(ask(wire(http(gzip.compress(b" " * 20_000 + BODY), headers=GZIP)).model()))


def test_a_new_connection_has_keep_alive_probes(face, wire, monkeypatch):
    def watched(connection):
        transport.keep_alive(connection)
        probed.append(bool(connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)))

    probed, server = [], wire()
    for module in ("sync_http", "async_http"):
        monkeypatch.setattr(f"toolwire.client.{module}.keep_alive", watched)
    face(ask(server.model()))
    face(ask(server.model()))
    assert probed == [True]
