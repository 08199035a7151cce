"""Servers that others wrote: the reference git server, and the SDK's own over HTTP."""

import asyncio
import json
import re
import socket
import subprocess
import sys

import pytest
from click.testing import CliRunner

import toolwire as tw
from tests.driving import calls, codes, told
from tests.servers import LLAMA_MODEL
from tests.support import absent, need_module, need_program
from toolwire.cli import main
from toolwire.integrations.mcp import MCPServer

GIT_SERVER = [sys.executable, "-m", "mcp_server_git"]


@pytest.fixture
def git(tmp_path):
    need_module("mcp_server_git")
    command = [need_program("git"), "-C", tmp_path, "-c", "user.name=t", "-c", "user.email=t@t"]

    def git(*arguments):
        return subprocess.check_output([*command, *arguments], text=True)

    if tuple(map(int, re.findall(r"\d+", git("version"))[:2])) < (2, 52):
        absent("Git 2.52 or later, for GitPython")
    git("init", "--initial-branch=main")
    git("commit", "--allow-empty", "-m", "Start")
    return git


def test_the_git_server_runs_from_a_config(git, tmp_path, mock_provider):
    config = {"mcpServers": {"git": {"command": GIT_SERVER[0], "args": GIT_SERVER[1:]}}}
    (tmp_path / "mcp.json").write_text(json.dumps(config))
    branch = {"repo_path": str(tmp_path), "branch_name": "fix"}
    mock_provider.script(
        calls(("git_checkout", branch)),
        calls(("git_create_branch", branch)),
        calls(("git_checkout", branch)),
        "Done.",
    )
    arguments = ["run", "--tools", str(tmp_path / "mcp.json"), "--format", "json", "Go."]
    arguments += [
        "--model",
        "openai:gpt-6-sol",
        "--base-url",
        mock_provider.base_url("openai-chat"),
    ]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    made = json.loads(result.stdout)["calls"]
    assert [call["error"] for call in made] == ["TOOL_FAILED", None, None]
    assert git("branch", "--show-current") == "fix\n"


def test_the_local_model_finishes_a_task_with_the_git_server(git, tmp_path, llama_server):
    model = tw.Model(f"openai-chat:{LLAMA_MODEL}", base_url=f"{llama_server}/v1", max_tokens=200)
    chosen = ["git_status", "git_create_branch", "git_checkout"]  # A longer prompt is slow.
    with MCPServer(GIT_SERVER, cwd=tmp_path, include=chosen) as server:
        agent = tw.Agent(model, [server], max_steps=4)
        run = agent.run('In the repository at path ".", create a branch named "release".')
    assert run.text
    assert git("branch", "--list", "release").strip() == "release"


def test_p47_a_new_server_over_http_on_the_callers_own_loop(mock_provider):
    import uvicorn
    from mcp.server.mcpserver import MCPServer as SDKServer
    from mcp.server.mcpserver.exceptions import ToolError

    sdk = SDKServer("sums", log_level="CRITICAL")

    @sdk.tool()
    def repeat(text: str, times: int) -> str:
        if times < 0:
            raise ToolError("Too few times.")
        return text * times

    methods, app = [], sdk.streamable_http_app()

    async def watched(scope, receive, send):
        methods.append(dict(scope.get("headers", ())).get(b"mcp-method"))
        await app(scope, receive, send)

    async def main(listener):
        web = uvicorn.Server(uvicorn.Config(watched, log_config=None, lifespan="on"))
        serving = asyncio.create_task(web.serve([listener]))
        try:
            async with MCPServer(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp") as server:
                return await tw.Agent(mock_provider.model("gemini"), [server]).arun("Go.")
        finally:
            web.should_exit = True
            await serving

    mock_provider.script(
        calls(*(("repeat", {"text": "ab", "times": times}) for times in (2, 2**20, -1))), "Done."
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        run = asyncio.run(main(listener))
    assert codes(run) == [None, None, "TOOL_FAILED"]
    assert (run.calls[0].value, len(run.calls[1].value)) == ("abab", 2**21)
    assert "Too few times." in told(run.calls[2])["message"]
    assert list(filter(None, methods)) == [b"server/discover", b"tools/list", *[b"tools/call"] * 3]
