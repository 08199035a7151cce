"""Real servers that tests start on loopback."""

import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from typing import NamedTuple

import pytest

from tests.support import absent, free_port, need_program
from toolwire.client.local import weights_path
from toolwire.client.local.download import NAME as LLAMA_MODEL


class Server(NamedTuple):
    url: str
    process: subprocess.Popen


def cached_weights():
    """The default local model. Tests never download it."""
    if not weights_path().exists():
        absent("the local model, which a first run with `--model local` downloads")
    return weights_path()


@contextmanager
def start_llama_server(*options, port=None):
    """llama.cpp's own server with the default model. Its URL has no `/v1`, as Anthropic's SDK
    wants it; OpenAI's wants `/v1` added. Later `options` override earlier ones."""
    port = port or free_port()
    command = [need_program("llama-server"), "--model", cached_weights(), "--alias", LLAMA_MODEL]
    command += f"--host 127.0.0.1 --port {port} --threads 1 --ctx-size 8192 --parallel 1".split()
    command += ["--jinja", "--temp", "0", "--no-webui", "--cache-ram", "256", *options]
    url = f"http://127.0.0.1:{port}"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with _running(command, lambda: direct.open(f"{url}/health", timeout=5).close()) as process:
        yield Server(url, process)


@contextmanager
def start_redis_server(port=None):
    port = port or free_port()
    program = shutil.which("redis-server") or need_program("valkey-server")
    command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with _running(
        command, lambda: socket.create_connection(("127.0.0.1", port)).close()
    ) as process:
        yield Server(f"redis://127.0.0.1:{port}/0", process)


@pytest.fixture(scope="session")
def llama_server():
    with start_llama_server() as server:
        yield server.url


@pytest.fixture(scope="session")
def redis_url():
    with start_redis_server() as server:
        yield server.url


@contextmanager
def _running(command, probe):
    """Run `command`, and wait until `probe` stops raising OSError."""
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process,
    ):
        try:
            deadline = time.monotonic() + 120
            while True:
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    pytest.fail(f"{command[0]} did not start: {log.read()[-2000:]}")
                with suppress(OSError):
                    probe()
                    break
                time.sleep(0.05)
            yield process
        finally:
            process.kill()
