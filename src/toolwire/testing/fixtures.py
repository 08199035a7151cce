"""Fixtures that pytest finds through our entry point."""
