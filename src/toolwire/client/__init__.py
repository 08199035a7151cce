"""Reaching a model: HTTP, credentials, retries and failover."""
