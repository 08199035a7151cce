"""LangChain's tools, wherever ours are accepted."""

import pytest

import toolwire as tw
from tests.driving import MODES, calls, codes, go, told
from tests.support import need_module

need_module("langchain_core")

SOURCE = '''
from typing import Annotated

from langchain_core.tools import BaseTool, InjectedToolCallId, StructuredTool, Tool
from langchain_core.tools import ToolException, tool
from pydantic import BaseModel, Field, field_validator


class Trip(BaseModel):
    city: str = Field(min_length=2)

    @field_validator("city")
    @classmethod
    def known(cls, city):
        if city == "Atlantis":
            raise ValueError("no such city")
        return city


@tool
def book(trip: Trip, call_id: Annotated[str, InjectedToolCallId]) -> dict:
    """Book a trip."""
    if trip.city == "Rome":
        raise ToolException("Sold out.")
    if trip.city == "Bern":
        Trip()
    return {"city": trip.city, "call": call_id}


@tool(response_format="content_and_artifact")
async def draw():
    """Draw."""
    return [{"type": "image", "base64": "AA==", "mime_type": "image/png"}], "not for the model"


class Double(BaseTool):
    name: str = "double"
    description: str = "Twice a number."

    def _run(self, n: int):
        return 2 * n


def _refuse():
    raise ToolException("Closed.")


double = Double()
shout = Tool("shout", str.upper, "Shout.")
closed = StructuredTool(
    name="closed", args_schema={"type": "object"}, func=_refuse, handle_tool_error=True
)
'''


@pytest.fixture
def path(tmp_path):
    (tmp_path / "theirs.py").write_text(SOURCE)
    return tmp_path / "theirs.py"


def test_a_file_gives_each_tool_with_what_the_model_may_send(path):
    found = {
        tool.name: list(tool.input_schema.get("properties", ())) for tool in tw.load_tools(path)
    }
    assert found == {
        "book": ["trip"],
        "draw": [],
        "double": ["n"],
        "shout": ["tool_input"],
        "closed": [],
    }


@pytest.mark.parametrize("face", MODES)
def test_each_kind_of_tool_runs(path, mock_provider, face):
    made = [("book", {"trip": {"city": "Oslo"}}, "toolu_1"), "draw", ("double", {"n": 2})]
    mock_provider.script(calls(*made, ("shout", {"tool_input": "hi"}), "closed"), "Done.")
    run = go(face, tw.Agent(mock_provider.model("anthropic"), tw.load_tools(path)))
    assert [call.value for call in run.calls[:4]] == [
        '{"city": "Oslo", "call": "toolu_1"}',
        tw.Media("image/png", "AA=="),
        "4",
        "HI",
    ]
    assert told(run.calls[4])["message"] == "Closed."


@pytest.mark.parametrize(
    ("city", "code", "unknown"),
    [
        ("X", "INVALID_ARGUMENTS", False),
        ("Atlantis", "INVALID_ARGUMENTS", False),
        ("Rome", "TOOL_FAILED", False),
        ("Bern", "TOOL_FAILED", True),
    ],
)
def test_only_a_failure_inside_the_tool_is_unknown(path, mock_provider, city, code, unknown):
    mock_provider.script(calls(("book", {"trip": {"city": city}})), "Done.")
    run = tw.Agent(mock_provider.model("anthropic"), tw.load_tools(f"{path}:book")).run("Go.")
    assert (codes(run), run.calls[0].unknown) == ([code], unknown)


def test_it_goes_straight_into_a_toolbox_or_takes_our_options():
    from langchain_core.tools import Tool

    from toolwire.integrations.langchain import from_langchain

    shout = Tool("shout", str.upper, "Shout.")
    box = tw.Toolbox([shout, from_langchain(shout, name="yell", idempotent=True)])
    assert [(tool.name, tool.idempotent) for tool in box] == [("shout", False), ("yell", True)]
