"""Fitting a request to a profile, and reading the reply back."""
