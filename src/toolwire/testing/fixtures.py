"""Fixtures that pytest finds through our entry point."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from toolwire.testing.provider import MockProvider


@pytest.fixture
def mock_provider(monkeypatch: pytest.MonkeyPatch) -> Iterator[MockProvider]:
    """A running `MockProvider`, with the vendors' key and base-URL variables pointing at it."""
    from toolwire.testing.provider import MockProvider

    with MockProvider() as mock:
        for name, value in mock.env().items():
            monkeypatch.setenv(name, value)
        yield mock
