"""The records in a JSON Lines, JSON, YAML or CSV file, each with its `file:line`."""

import csv
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

lazy import yaml

from toolwire.core.errors import InputError
from toolwire.core.json import loads
from toolwire.execution.documents import read_document

Row = tuple[str, Any]

_GAP = re.compile(r"[\s,]*")
_SEPARATORS = ",;\t|"


def read_rows(path: Path) -> Iterator[Row]:
    """Yield each record and its place. The cells of a table stay text."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f'{path}:{line}: this is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in Excel).'
        ) from None
    match path.suffix.lower():
        case ".csv" | ".tsv":
            return _table_rows(path, text)
        case ".yaml" | ".yml":
            return _yaml_rows(path, text)
    return _json_rows(path, text)


def field_name(heading: object) -> str:
    """
    >>> field_name(" Expected Tool")
    'expected_tool'
    """
    return "_".join(str(heading).lower().replace("-", " ").split())


def _json_rows(path: Path, text: str) -> Iterator[Row]:
    text = text.rstrip()
    start, line, counted = 0, 1, 0
    if text.lstrip().startswith("[") and text.endswith("]"):
        text, start = text[:-1], text.index("[") + 1
    find_end = json.JSONDecoder().raw_decode
    while (gap := _GAP.match(text, start)) and (start := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            end = find_end(text, start)[1]
            record = loads(text[start:end])
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path}:{line}: not valid JSON ({getattr(error, 'msg', error)}). "
                "Write one JSON object on each line, or name the file .yaml or .csv."
            ) from None
        yield f"{path}:{line}", record
        start = end


def _yaml_rows(path: Path, text: str) -> Iterator[Row]:
    records = read_document(path)
    documents = yaml.compose_all(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    nodes: list[Any] = [node for node in documents if node.value != ""]
    if len(nodes) == 1:
        nodes = nodes[0].value
    if isinstance(records, dict) and list(records) == ["cases"]:
        records, nodes = records["cases"], nodes[0][1].value
    if not isinstance(records, list) or len(records) != len(nodes):
        raise InputError(f"{path}:1: expected a list of cases, each starting with `- input:`.")
    for record, node in zip(records, nodes, strict=True):
        yield f"{path}:{node.start_mark.line + 1}", record


def _table_rows(path: Path, text: str) -> Iterator[Row]:
    lines = io.StringIO(text).readlines()
    skipped, separator, header = _find_header(path, lines)
    reader = csv.reader(lines[skipped:], delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        place = f"{path}:{skipped + reader.line_num + 1}"
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            raise InputError(f"{place}: not valid CSV ({error}). Check its quotes.") from None
        # A table pasted from a chat ends in a fence, whose opening was skipped as a title.
        if "".join(cells) in ("", "```") or [*map(field_name, cells)] == header:
            continue
        if any(cells[len(header) :]):
            raise InputError(
                f"{place}: {len(cells)} cells under {len(header)} headings. "
                f"Put quotes around a cell that holds {separator!r}."
            )
        cells += [""] * (len(header) - len(cells))
        yield place, {name: cell for name, cell in zip(header, cells, strict=False) if name}


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The header's line number, its separator and its names. Titles above it are skipped."""
    for number, line in enumerate(lines[:50], 1):
        for separator in _SEPARATORS:
            names = [field_name(cell).strip('"_') for cell in line.split(separator)]
            if "input" in names and len(names) > 1:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                names = [*map(field_name, cells)]
                if twice := [name for name in names if name and names.count(name) > 1]:
                    raise InputError(f"{path}:{number}: two columns are named {twice[0]!r}.")
                return number, separator, names
    raise InputError(f"{path}:1: found no header row with the columns input and expected_tool.")
