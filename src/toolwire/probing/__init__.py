"""Checking a live model against its profile."""

from toolwire.probing.probes import MOST_REQUESTS, Finding, overrides, probe

__all__ = ["MOST_REQUESTS", "Finding", "overrides", "probe"]
