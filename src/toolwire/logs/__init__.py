"""Record runs, then list them, measure them, and turn them into eval cases or training data."""

from toolwire.logs.exporting import Export, export
from toolwire.logs.reading import LoggedRun, LogReader
from toolwire.logs.statistics import Stats, stats
from toolwire.state.log import Log

__all__ = ["Export", "Log", "LogReader", "LoggedRun", "Stats", "export", "stats"]
