"""Measure how well models call your tools, and fail a build when that gets worse."""

from toolwire.evals.gate import Gate, compare
from toolwire.evals.report import html_report
from toolwire.evals.results import Metrics, Results
from toolwire.evals.running import evaluate
from toolwire.evals.summaries import junit, markdown

__all__ = ["Gate", "Metrics", "Results", "compare", "evaluate", "html_report", "junit", "markdown"]
