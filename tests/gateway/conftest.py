import pytest

from tests.gateway.running import serving
from tests.support import need_module
from toolwire.testing import MockProvider
from toolwire.testing.improvising import improvise


@pytest.fixture(scope="package")
def provider():
    need_module("uvicorn")
    with MockProvider() as mock:
        yield mock


@pytest.fixture
def mock(provider):
    """The provider behind every gateway, with nothing left of the test before."""
    provider.requests.clear()
    provider._script.clear()
    provider.responder = improvise
    yield provider
    assert [received.refusal for received in provider.requests if received.refusal] == []


@pytest.fixture(scope="package")
def gateway(provider):
    """One with no configuration."""
    with serving(provider.env()) as served:
        yield served


@pytest.fixture(scope="package")
def impatient(provider):
    """One that pings at once, so that a short silence stands for a long one."""
    with serving(provider.env(), config="limits.ping_seconds = 0.02") as served:
        yield served
