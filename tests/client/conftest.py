import asyncio
import os

import pytest

from tests.client.wires import Face, Wire
from toolwire.client import policy, sync_http


@pytest.fixture(autouse=True)
def _plain_network(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(
            ("GOOGLE_", "AWS_", "AZURE_", "CLOUD")
        ):
            monkeypatch.delenv(name)
    monkeypatch.setattr(policy, "FIRST_BACKOFF", 0.001)


@pytest.fixture(params=["sync", "async"])
def face(request):
    with asyncio.Runner() as runner:
        yield Face(runner if request.param == "async" else None)


@pytest.fixture
def wire():
    started = []

    def start(*steps, tls=None):
        started.append(Wire(steps, tls))
        return started[-1]

    yield start
    sync_http.close_idle()
    for server in started:
        server.shutdown()
        server.server_close()
