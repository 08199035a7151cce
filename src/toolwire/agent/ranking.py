"""Finding the tools that fit some words: BM25 over an in-memory SQLite full-text index."""

import re
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from toolwire.core.json import valid_text
from toolwire.core.tools import Tool

# Chinese and Japanese have no spaces, so they are matched by single and paired characters.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_WORDS = re.compile(rf"([{_UNSPACED}]+)|[^\W_{_UNSPACED}]+")
_HUMPS = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_FILLER_WORDS = """
    a about also an and any are as at be by can could do does for from has have how i if in is it
    its me my need of on or our please s should some tell that the their then there this to want
    was we what when which will with would you your
"""
_FILLER = frozenset(_FILLER_WORDS.split())
# Rare words decide the order, so a query keeps its rarest until they match this many rows.
_MOST_MATCHES = 3000
_MOST_WORDS = 300
_TABLE = "CREATE VIRTUAL TABLE tools USING fts5(name, about, inputs, tokenize=porter, content='')"
_RANKED = "SELECT rowid FROM tools WHERE tools MATCH ? ORDER BY bm25(tools, 3, 2, 1) LIMIT ?"


class Index:
    """Ranks tools by their names first, then their descriptions, then their parameters."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools
        self._lock = threading.Lock()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute(_TABLE)
        rows = (
            (number, *[" ".join(words(text)) for text in _columns(tool)])
            for number, tool in enumerate(tools)
        )
        with self._db:
            query = "INSERT INTO tools (rowid, name, about, inputs) VALUES (?, ?, ?, ?)"
            self._db.executemany(query, rows)
            self._db.execute("INSERT INTO tools (tools) VALUES ('optimize')")

    def __del__(self) -> None:
        self._db.close()

    def best(self, text: str, count: int) -> list[Tool]:
        """Up to `count` tools that share a word with `text`, best first."""
        terms = [f'"{word}"' for word in dict.fromkeys(words(text))]
        if len(terms) > _MOST_WORDS:  # A long prompt says what it wants at its start or its end.
            terms = terms[: _MOST_WORDS // 2] + terms[-_MOST_WORDS // 2 :]
        with self._lock:
            kept, matches = [], 0
            for rows, term in sorted((self._rows(term), term) for term in terms):
                if rows and matches < _MOST_MATCHES:
                    kept.append(term)
                    matches += rows
            found = self._db.execute(_RANKED, (" OR ".join(kept), count)) if kept else ()
            return [self._tools[number] for (number,) in found]

    def _rows(self, term: str) -> int:
        query = "SELECT count(*) FROM (SELECT 1 FROM tools WHERE tools MATCH ? LIMIT ?)"
        return int(self._db.execute(query, (term, _MOST_MATCHES)).fetchone()[0])


def words(text: str) -> Iterator[str]:
    """The searchable words of `text`.

    >>> list(words("getHTTPStatus of 天气"))
    ['get', 'http', 'status', '天', '气', '天气']
    """
    for match in _WORDS.finditer(_HUMPS.sub(" ", valid_text(text)).lower()):
        if run := match[1]:
            yield from run
            yield from (run[start : start + 2] for start in range(len(run) - 1))
        elif match[0] not in _FILLER:
            yield match[0]


def _columns(tool: Tool) -> tuple[str, str, str]:
    return tool.name, tool.description, " ".join(_prose(tool.input_schema))


def _prose(schema: Any) -> Iterator[str]:
    """The property names, descriptions and enum values, at any depth."""
    if isinstance(schema, list):
        for item in schema:
            yield from _prose(item)
    elif isinstance(schema, dict):
        for key, value in schema.items():
            if key == "description" and isinstance(value, str):
                yield value
            elif key in ("properties", "enum") and isinstance(value, dict | list):
                yield from (name for name in value if isinstance(name, str))
            yield from _prose(value)
