import os
import re

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

pytest_plugins = ["tests.servers"]


def pytest_configure(config):
    """The source's doctests skip a module whose optional package is absent, but never in CI."""
    if os.environ.get("TOOLWIRE_REQUIRE_ALL"):
        config.option.doctest_ignore_import_errors = False


@pytest.hookimpl(wrapper=True)
def pytest_collect_file():
    """No doctests here, since their collector would pass off a broken test file as a skip."""
    return [found for found in (yield) if type(found) is pytest.Module]


@pytest.fixture(autouse=True)
def _no_vendor_settings(monkeypatch):
    """A developer's own keys and endpoints must never reach a test."""
    for name in list(os.environ):
        if re.search(r"_(API_KEY|BASE_URL|AUTH_TOKEN)$", name):
            monkeypatch.delenv(name)


@pytest.fixture(params=["sqlite", "redis"])
def lasting_store(request, tmp_path):
    """What a user gives as `store=` for one that outlasts the process, empty."""
    if request.param == "sqlite":
        return str(tmp_path / "runs.db")
    url = request.getfixturevalue("redis_url")
    import redis

    with redis.Redis.from_url(url) as client:
        client.flushdb()
    return url
