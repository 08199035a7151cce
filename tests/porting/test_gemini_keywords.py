"""What the Gemini SDK's `contents` may hold converts to what the SDK itself would send."""

import pytest

import toolwire as tw
from tests.porting.payloads import ANTHROPIC, GEMINI
from tests.support import need_module
from toolwire.dialects.parsing import decode_messages

UPLOAD = {"uri": "https://generativelanguage.googleapis.com/v1beta/files/a", "mime_type": "a/b"}
CONTENTS = {
    "text": lambda t: "q",
    "texts": lambda t: ["a", t.Part(text="b")],
    "roles by class": lambda t: [t.UserContent("q"), t.ModelContent("a"), t.UserContent("r")],
    "a list as a turn": lambda t: [["a", "b"], t.ModelContent("c"), "d"],
    "an upload": lambda t: [t.File(name="files/a", **UPLOAD), "Sum it up."],
    "bare calls": lambda t: [
        "q",
        t.Part.from_function_call(name="f", args={}),
        t.Part.from_function_response(name="f", response={"r": 1}),
    ],
}


@pytest.mark.parametrize("case", CONTENTS)
def test_contents_are_grouped_as_the_sdk_does(case, mock_provider):
    genai = need_module("google.genai")
    keywords = {"model": "gemini-2.5-flash", "contents": CONTENTS[case](genai.types)}
    options = {"base_url": mock_provider.base_url(GEMINI)}
    with genai.Client(api_key="unused", http_options=options) as client:
        client.models.generate_content(**keywords)
    ours, theirs = tw.convert(keywords, GEMINI).payload, mock_provider.requests[0].body
    assert all(set(content) == {"role", "parts"} for content in ours["contents"])
    assert decode_messages(ours["contents"], GEMINI) == decode_messages(theirs["contents"], GEMINI)


def test_an_upload_is_refused_elsewhere():
    with pytest.raises(tw.NotPortable, match="file-id"):
        tw.convert({"contents": [UPLOAD, "Sum it up."]}, ANTHROPIC)


def test_a_function_among_the_tools_is_named():
    def lookup():
        pass

    with pytest.raises(tw.ToolwireError, match=r"tool\(lookup\)"):
        tw.convert({"contents": "q", "config": {"tools": [lookup]}}, ANTHROPIC)
