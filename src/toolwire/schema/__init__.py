"""A signature as a schema; lowering a schema for a provider, and validating against it."""
