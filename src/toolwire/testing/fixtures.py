"""Fixtures that pytest finds through our entry point."""

from collections.abc import Iterator

import pytest

lazy from toolwire.testing.provider import MockProvider


@pytest.fixture
def mock_provider(monkeypatch: pytest.MonkeyPatch) -> Iterator[MockProvider]:
    """A running `MockProvider`, with the vendors' key and base-URL variables pointing at it."""
    with MockProvider() as mock:
        for name, value in mock.env().items():
            monkeypatch.setenv(name, value)
        yield mock
