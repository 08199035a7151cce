"""A mock provider for tests."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Cut", "Drop", "Fail", "Hang", "MockProvider", "Received", "Say"]

if TYPE_CHECKING:
    from toolwire.testing.provider import MockProvider
    from toolwire.testing.steps import Cut, Drop, Fail, Hang, Received, Say
else:
    # Every pytest run imports this package for its plugin, so the server waits for first use.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = "provider" if name == "MockProvider" else "steps"
        return getattr(import_module(f"{__name__}.{home}"), name)
