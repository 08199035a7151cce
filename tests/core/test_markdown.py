import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from toolwire.core.markdown import inert, table

RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
TEXTS = st.text("ab1 \n-+.)>#*_`[]()<|~&@\\!=", max_size=20)


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("get_time cost $0.10, or -5.0", "get_time cost $0.10, or -5.0"),
        ("ask @team about #12", "ask ` @team ` about ` #12 `"),
        ("see WWW.example.com", "see ` WWW.example.com `"),
        ("$a$ and", "` $a$ ` and"),
        ("1. first", "` 1. ` first"),
    ],
)
def test_only_what_a_code_host_acts_on_is_fenced(text, written):
    assert inert(text) == written


@given(TEXTS)
def test_any_text_renders_as_itself(text):
    tokens = RENDERER.parse(f"- {inert(f'{text} end')}")
    (inline,) = [token for token in tokens if token.type == "inline"]
    assert len(tokens) == 7
    assert {child.type for child in inline.children} <= {"text", "code_inline"}
    assert "".join(child.content for child in inline.children).split() == [*text.split(), "end"]


@given(TEXTS)
def test_no_text_leaves_its_cell(text):
    tokens = RENDERER.parse(table([["a", "b"], [inert(text), "last"]]))
    assert [token.content for token in tokens if token.type == "inline"][3:] == ["last"]
