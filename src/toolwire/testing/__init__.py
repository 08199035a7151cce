"""A mock provider for tests."""
