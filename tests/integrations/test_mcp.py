import asyncio
import gc
import json
import os
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st

import toolwire as tw
from tests.driving import MODES, calls, codes, go, told
from tests.integrations import plain_server
from tests.support import ROOT, free_port
from toolwire.integrations.mcp import MCPServer, MCPServers
from toolwire.integrations.mcp.connection import submit
from toolwire.integrations.mcp.results import read_result

PLAIN = [sys.executable, "-S", plain_server.__file__]
SECRET = "s3cr3t-value"
IMAGE = {"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"}
MEDIA = tw.Media("image/png", "iVBORw0KGgo=")


def words(text):
    return {"type": "text", "text": text}


def names(source):
    return [tool.name for tool in source.list_tools()]


def call(source, name, /, **arguments):
    tool = next(tool for tool in source.list_tools() if tool.name == name)
    return asyncio.run(tool.handler(**arguments))


def has_ended(pid):
    for _ in range(500):
        try:
            os.kill(int(pid), 0)
        except ProcessLookupError:
            return True
        time.sleep(0.02)
    return False


@pytest.fixture
def run(mock_provider):
    def run(source, *turns, face="run"):
        mock_provider.script(*(calls(turn) for turn in turns), "Done.")
        return go(face, tw.Agent(mock_provider.model("anthropic"), [source]))

    return run


@pytest.fixture(scope="module")
def plain():
    with MCPServer(PLAIN, env={"TOKEN": SECRET}) as server:
        yield server


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


class Web(BaseHTTPRequestHandler):
    """The plain server over HTTP. `server.faults` says what to do in place of the next calls."""

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server, method = self.server, message["method"]
        if self.headers["Authorization"] != f"Bearer {SECRET}":
            return self.send(401)
        if method == "server/discover":
            server.taken.append(method)
            return self.send(400)
        if method != "initialize" and self.headers["Mcp-Session-Id"] != server.session:
            return self.send(404)
        server.taken.append(method)
        if method == "tools/call" and server.faults:
            fault = server.faults.pop(0)
            error = {"code": -32000, "message": f"No good: {self.headers['Authorization']}"}
            return fault and self.send(fault, {"id": message["id"], "error": error})
        if "id" not in message:
            return self.send(202)
        return self.send(200, {"id": message["id"], **plain_server.answer(message)})

    def send(self, status, body=None):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Mcp-Session-Id", self.server.session)
        self.end_headers()
        self.wfile.write(json.dumps({"jsonrpc": "2.0", **body}).encode() if body else b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def web():
    with ThreadingHTTPServer(("127.0.0.1", 0), Web) as server:
        server.session, server.faults, server.taken = "first", [], []
        server.url = f"http://127.0.0.1:{server.server_port}/mcp"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with MCPServer(server.url, headers={"Authorization": f"Bearer {SECRET}"}) as server.client:
            yield server
        server.shutdown()


@pytest.mark.parametrize("face", MODES)
def test_a_call_is_validated_and_reaches_the_server_under_its_own_name(run, plain, face):
    declared = tw.Toolbox([plain]).plan("anthropic:claude-sonnet-5-6").tools[-1].name
    done = run(plain, (declared, {"path": 1}), (declared, {"path": "a"}), face=face)
    assert codes(done) == ["INVALID_ARGUMENTS", None]
    assert json.loads(done.calls[1].value).items() >= {"name": "files.read"}.items()


@pytest.mark.parametrize(
    ("content", "structured", "value"),
    [
        ([], None, ""),
        ([words("a"), words("b")], None, "a\nb"),
        ([], {"wait": 5}, {"wait": 5}),
        ([words('{\n "wait": 5\n}')], {"wait": 5}, {"wait": 5}),
        ([words("Soon.")], {"wait": 5}, ["Soon.", {"wait": 5}]),
        ([words("sunny")], {"result": "sunny"}, "sunny"),
        ([words("1"), words("2")], {"result": [1, 2]}, [1, 2]),
        ([], {"result": []}, []),
        ([IMAGE], None, MEDIA),
        ([IMAGE, words('{"n":1}')], {"n": 1}, [{"n": 1}, MEDIA]),
        ([{"type": "resource", "resource": {"uri": "x:a", "text": "hi"}}], None, "x:a:\nhi"),
        (
            [{"type": "resource", "resource": {"uri": "x:a", "blob": "AA=="}}],
            None,
            "[x:a is not shown: it is binary data that no model reads]",
        ),
        (
            [{"type": "resource_link", "name": "a", "uri": "x:a"}],
            None,
            '{"name":"a","uri":"x:a","type":"resource_link"}',
        ),
    ],
)
def test_p45_a_result_is_whole_and_given_once(plain, content, structured, value):
    result = {"content": content} | ({"structuredContent": structured} if structured else {})
    assert call(plain, "reply", result=result) == value


@given(st.dictionaries(st.text(), st.integers() | st.text() | st.lists(st.booleans())))
def test_p45_text_that_restates_the_structured_value_is_left_out(value):
    result = {"content": [words(json.dumps(value, indent=2))], "structuredContent": value}
    assert read_result(result) == value


def test_p45_the_model_sees_the_media_and_the_error_flag(run, plain):
    shown = {"content": [IMAGE], "structuredContent": {"n": 1}}
    failed = {"content": [], "structuredContent": {"wait": 5}, "isError": True}
    done = run(plain, *(("reply", {"result": result}) for result in (shown, failed)))
    assert (done.calls[0].result.text, done.calls[0].result.parts[1]) == ('{"n":1}', MEDIA)
    assert told(done.calls[1])["message"].startswith('{"wait":5}\nIt may or may not')


@pytest.mark.parametrize(
    ("answer", "second"),
    [
        ({"result": {"content": [words(SECRET)], "isError": True}}, "OUTCOME_UNKNOWN"),
        ({"error": {"code": -32602, "message": SECRET}}, "TOOL_FAILED"),
        ({"error": {"code": -32603, "message": SECRET}}, "OUTCOME_UNKNOWN"),
        ({"result": {"content": SECRET}}, "OUTCOME_UNKNOWN"),
    ],
)
def test_only_a_definite_failure_may_be_repeated(run, plain, answer, second):
    done = run(plain, ("reply", answer), ("reply", answer))
    assert codes(done) == ["TOOL_FAILED", second]
    assert SECRET not in "".join(traceback.format_exception(done.calls[0].exception))


@pytest.mark.parametrize(
    ("idempotent", "repeat"), [(False, "OUTCOME_UNKNOWN"), (True, "TOOL_FAILED")]
)
def test_an_error_result_is_shown_and_blocks_only_its_own_repeat(run, plain, idempotent, repeat):
    reply = next(tool for tool in plain.list_tools() if tool.name == "reply")
    failing = [("reply", {"result": {"content": [words(n)], "isError": True}}) for n in "aabcdef"]
    done = run(tw.tool(reply, idempotent=idempotent), *failing)
    assert codes(done) == ["TOOL_FAILED", repeat, *["TOOL_FAILED"] * 5]  # No breaker opens.
    assert told(done.calls[-1])["message"].splitlines()[0] == "f"
    assert len(done.unknown) == (0 if idempotent else 6)


def test_p46_a_call_that_kills_the_server_is_not_resent_and_the_next_starts_it_again(run, log):
    with MCPServer(PLAIN, env={"LOG": str(log)}) as server:
        done = run(server, "crash", "crash", "echo")
    assert codes(done) == ["TOOL_FAILED", "OUTCOME_UNKNOWN", None]
    assert [outcome.name for outcome in done.unknown] == ["crash"]
    assert log.read_text().count("tools/call") == 2


def test_p46_a_server_that_died_while_idle_costs_no_call():
    with MCPServer(PLAIN) as server:
        first = call(server, "pid")
        os.kill(int(first), 9)
        assert has_ended(first)
        time.sleep(0.1)
        assert call(server, "pid") != first


def test_a_timeout_cancels_the_call_and_keeps_the_session(run, log):
    with MCPServer(PLAIN, env={"LOG": str(log)}) as server:
        hang, echo = (next(t for t in server.list_tools() if t.name == n) for n in ("hang", "echo"))
        done = run(tw.Toolbox([tw.tool(hang, timeout=0.2), echo]), "hang", "echo")
    assert codes(done) == ["TIMEOUT", None]
    assert [log.read_text().count(one) for one in ("cancelled", "initialize\n")] == [1, 1]


@pytest.mark.parametrize("quirk", ["paged", "loop", "noisy"])
def test_p46_every_tool_is_listed_once(quirk):
    with MCPServer([*PLAIN, quirk]) as server:
        assert names(server) == plain_server.NAMES
        assert "echo" in call(server, "echo")


def test_p46_a_restarted_server_gets_a_new_session_and_each_call_once(web):
    web.session = "second"
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: call(web.client, "echo", n=n), range(4)))
    assert [json.loads(result)["arguments"]["n"] for result in results] == [0, 1, 2, 3]
    counts = [web.taken.count(one) for one in ("server/discover", "initialize", "tools/call")]
    assert counts == [1, 2, 4]


def test_a_call_that_starts_as_another_retires_the_session_is_answered(web):
    connection = web.client._connection

    async def race():
        calling = asyncio.create_task(connection.call("echo", {}))
        await asyncio.sleep(0)
        for session in connection._sessions:
            session.retire()
        return await calling

    assert "echo" in submit(race()).result(10)["content"][0]["text"]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (None, ["TOOL_FAILED", "OUTCOME_UNKNOWN"]),
        (502, ["TOOL_FAILED", "OUTCOME_UNKNOWN"]),
        (400, ["TOOL_FAILED", None]),
        (403, ["TOOL_FAILED", None]),
        (429, ["RATE_LIMIT", None]),
    ],
)
def test_an_http_failure_is_unknown_unless_the_call_was_turned_down(run, web, fault, expected):
    web.faults = [fault]
    done = run(web.client, "echo", "echo")
    assert codes(done) == expected
    assert web.taken.count("tools/call") == 1 + expected.count(None)
    assert web.taken.count("initialize") == (2 if fault == 400 else 1)
    assert SECRET not in "".join(traceback.format_exception(done.calls[0].exception))


def test_a_call_that_reached_nobody_is_not_unknown(run, web):
    web.shutdown()
    web.server_close()
    done = run(web.client, "echo")
    assert (codes(done), done.unknown) == (["UNAVAILABLE"], [])


def test_hints_count_only_when_trusted(run, web):
    assert not any(tool.idempotent for tool in web.client.list_tools())
    headers = {"Authorization": f"Bearer {SECRET}"}
    with MCPServer(web.url, headers=headers, trust_hints=True) as trusted:
        assert [tool.name for tool in trusted.list_tools() if tool.idempotent] == ["echo"]
        web.faults = [None]
        assert codes(run(trusted, "echo")) == [None]


@pytest.mark.parametrize("quirk", ["-32601", "-32602", "silent", "fragile"])
def test_p47_an_old_server_is_probed_once(quirk, log, monkeypatch):
    monkeypatch.setattr("mcp.client.session.DISCOVER_TIMEOUT_SECONDS", 0.3)
    server = MCPServer([*PLAIN, quirk], env={"LOG": str(log)})
    for _ in range(2):
        with server:
            assert "echo" in call(server, "echo")
    assert log.read_text().count("server/discover") == 1


def test_p46_it_closes_from_another_task_and_loop():
    server = MCPServer(PLAIN)
    asyncio.run(server.__aenter__())
    pid = call(server, "pid")
    asyncio.run(server.aclose())
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid), 0)


def test_p46_the_process_lasts_as_long_as_its_tools():
    tool = MCPServer(PLAIN, include=["pid"]).list_tools()[0]
    pid = asyncio.run(tool.handler())
    gc.collect()
    assert asyncio.run(tool.handler()) == pid
    del tool
    gc.collect()
    assert has_ended(pid)


def test_p46_no_child_outlives_the_program_and_a_fork_has_its_own():
    program = f"""
import asyncio, os, warnings
from toolwire.integrations.mcp import MCPServer
warnings.simplefilter("ignore", DeprecationWarning)
(tool,) = MCPServer({[*PLAIN, "stubborn", "noisy"]!r}, include=["pid"]).list_tools()
forked = os.fork()
if forked:
    os.waitpid(forked, 0)
print(asyncio.run(tool.handler()))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stderr, len(set(done.stdout.split()))) == ("", 2)
    assert all(map(has_ended, done.stdout.split()))


def test_only_clashing_names_are_qualified():
    first = MCPServer(PLAIN, name="a b", include=["pid", "echo"])
    twins = [MCPServer(PLAIN, name="c", include=["pid"]) for _ in range(2)]
    with MCPServers([first, *twins, MCPServer(PLAIN, prefix="d_", include=["pid"])]) as servers:
        assert names(servers) == ["echo", "a_b_pid", "c_pid", "c2_pid", "d_pid"]
        assert len({call(servers, name) for name in names(servers)[1:]}) == 4
        assert list(tw.Toolbox(servers.servers).tools) == names(servers)


LEAK = "import os, sys; sys.exit('Bad token ' + os.environ['TOKEN'])"


@pytest.mark.parametrize(
    ("where", "options", "says"),
    [
        (["no-such-program"], {}, "'no-such-program' did not start .*No such file"),
        ([sys.executable, "-c", LEAK], {"env": {"TOKEN": SECRET}}, r"Bad token \[redacted\]"),
        ([sys.executable, "-c", "input();input()"], {"startup_timeout": 0.2}, "startup_timeout"),
        (PLAIN, {"include": ["ehco"]}, "no tool 'ehco'"),
        ([], {}, "a URL or a command"),
        ("ws://127.0.0.1/mcp", {}, "has the form"),
        (PLAIN, {"env": {"PORT": 1}}, "must be text"),
        (PLAIN, {"headers": {"A": "b"}}, "headers with a URL"),
        ("http://127.0.0.1:{port}", {"headers": {"Key": f"a\n{SECRET}"}}, "one line"),
        (f"http://me:{SECRET}@127.0.0.1:{{port}}/?key={SECRET}", {}, "cannot be reached"),
    ],
)
def test_a_server_that_cannot_be_used_says_why_and_no_more(where, options, says):
    where = where.format(port=free_port()) if isinstance(where, str) else where
    with pytest.raises(tw.InputError, match=says) as caught:
        MCPServer(where, **options).__enter__()
    assert SECRET not in "".join(traceback.format_exception(caught.value))


def test_a_wrong_token_is_named_as_such(web):
    with pytest.raises(tw.InputError, match=r"HTTP 401.*headers"):
        MCPServer(web.url, headers={"Authorization": "Bearer wrong"}).list_tools()


def write(path, config):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(config))
    return path


@pytest.mark.parametrize("key", ["mcpServers", "servers"])
def test_a_config_gives_the_tools_of_each_server(key, web, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", SECRET)
    local = {"command": PLAIN[0], "args": PLAIN[1:], "includeTools": ["echo", "pid"]}
    entries = {
        "local": local | {"env": {"LOG": "${workspaceFolder}/${UNSET_NAME:-log}", "PORT": 1}},
        "web": {
            "type": "http",
            "url": web.url,
            "headers": {"Authorization": "Bearer ${env:MY_TOKEN}"},
            "disabledTools": plain_server.NAMES[1:],
            "needsApproval": True,
        },
        "off": {"command": "no-such-program", "disabled": True},
    }
    tools = tw.load_tools(write(tmp_path / ".vscode/mcp.json", {key: entries}))
    found = [(tool.name, tool.needs_approval) for tool in tools]
    assert found == [("local_echo", False), ("pid", False), ("web_echo", True)]
    assert "tools/list" in (tmp_path / "log").read_text()


@pytest.mark.parametrize(
    ("entry", "says"),
    [
        ({}, 'either a "command" or a "url"'),
        ("npx", "Expected `object`"),
        ({"command": "a", "args": "b"}, r"\$.args"),
        ({"url": "localhost"}, "must start with http"),
        ({"type": "sse", "command": "a"}, "'sse' is not supported"),
        ({"command": "a", "envFile": ".env"}, "envFile is not read"),
        ({"command": "${UNSET_NAME}"}, "UNSET_NAME is not set"),
        ({"command": "${input:token}"}, "nobody can be asked"),
    ],
)
def test_a_bad_config_names_the_server_and_the_cause(entry, says, tmp_path):
    with pytest.raises(tw.InputError, match=f"mcp.json, server 'x': .*{says}"):
        tw.load_tools(write(tmp_path / "mcp.json", {"mcpServers": {"x": entry}}))


def test_one_server_that_fails_ends_the_others():
    good = MCPServer(PLAIN)
    pid = call(good, "pid")
    with pytest.raises(tw.InputError, match="no-such-program"):
        MCPServers([good, MCPServer("no-such-program"), MCPServer(PLAIN)]).list_tools()
    assert has_ended(pid)


def test_the_base_package_imports_no_integration():
    program = """
import sys, toolwire as tw
tw.Agent("anthropic:claude-sonnet-5-6", tw.load_tools("examples/weather.py"))
print([name for name in sys.modules if name.startswith(("mcp", "langchain", "toolwire.integ"))])
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True) == "[]\n"
