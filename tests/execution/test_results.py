import dataclasses
import datetime
import decimal
import enum
import json
import sqlite3
from contextlib import closing
from pathlib import PurePosixPath
from types import MappingProxyType

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

import toolwire as tw
from toolwire.execution.results import render


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Point:
    label: str


class Order(pydantic.BaseModel):
    due: datetime.date


def row():
    with closing(sqlite3.connect(":memory:")) as db:
        db.row_factory = sqlite3.Row
        return db.execute("SELECT 1 AS n").fetchone()


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (
            {"at": datetime.datetime(2027, 1, 2, 3, 4), "v": float("nan"), "s": "\ud83d"},
            {"at": "2027-01-02T03:04:00", "v": None, "s": "\ufffd"},
        ),
        (None, None),
        (2**70, 2**70),
        ([decimal.Decimal("1.10"), Colour.RED, {3}], ["1.10", "red", [3]]),
        (Point("\ud83d"), {"label": "\ufffd"}),
        ({"order": Order(due="2027-01-02")}, {"order": {"due": "2027-01-02"}}),
        ({1: PurePosixPath("a/b")}, {"1": "a/b"}),
        (MappingProxyType({"a": range(2)}), {"a": [0, 1]}),
        (iter([1, 2]), [1, 2]),
        (row(), {"n": 1}),
        ({(1, 2): "x"}, "{(1, 2): 'x'}"),
    ],
)
def test_p37_any_result_is_valid_json(value, expected):
    (part,) = render(value, 1000)
    assert json.loads(part.text.encode()) == expected


def test_p37_a_cycle_is_survived():
    cycle = {"name": "loop"}
    cycle["self"] = cycle
    assert "loop" in json.loads(render(cycle, 10_000)[0].text)


def test_p39_a_cut_result_is_marked_and_still_json():
    (part,) = render({"rows": ["x"] * 1000}, 20)
    assert (
        json.loads(part.text)
        == '{"rows":["x","x","x" [truncated: the first 20 of 4,010 characters]'
    )


def test_p39_media_stays_media():
    image = tw.Media("image/png", data="aGk=")
    text, media = render(["The chart:", image], 100)
    assert (text.text, media) == ("The chart:", image)


@given(
    st.recursive(
        st.none() | st.floats() | st.integers() | st.text(st.characters()) | st.binary(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(st.characters()), inner),
        max_leaves=8,
    ),
    st.integers(1, 50),
)
def test_any_value_at_any_limit_is_utf8_json(value, limit):
    (part,) = render([value], limit)
    json.loads(part.text.encode(), parse_constant=pytest.fail)
