"""The tool loop and structured output."""
