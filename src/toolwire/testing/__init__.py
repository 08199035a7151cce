"""A mock provider for tests."""

# Every pytest run imports this package for its plugin, so the server waits for first use.
lazy from toolwire.testing.provider import MockProvider
lazy from toolwire.testing.steps import Cut, Drop, Fail, Hang, Received, Say

__all__ = ["Cut", "Drop", "Fail", "Hang", "MockProvider", "Received", "Say"]
