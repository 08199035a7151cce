import pytest

from toolwire.client.prompts import (
    as_choice,
    as_tool,
    read_conversation,
    read_history,
    user_message,
)
from toolwire.core.errors import InputError
from toolwire.core.messages import Media, Text
from toolwire.core.tools import Builtin, ToolChoice


@pytest.mark.parametrize(
    ("name", "content", "part"),
    [
        ("a.PNG", b"\x89PNG", Media("image/png", "iVBORw==", filename="a.PNG")),
        ("a.webp", b"RIFF", Media("image/webp", "UklGRg==", filename="a.webp")),
        ("a.pdf", b"%PDF", Media("application/pdf", "JVBERg==", filename="a.pdf")),
        ("a.csv", "\ufeffé\r\n".encode(), Text("é\n")),
    ],
)
def test_a_path_is_attached(tmp_path, name, content, part):
    (tmp_path / name).write_bytes(content)
    assert user_message(["See:", tmp_path / name]).parts == (Text("See:"), part)


def test_a_file_that_cannot_be_attached_is_named(tmp_path):
    with pytest.raises(InputError, match=r"a\.txt cannot be attached"):
        user_message(tmp_path / "a.txt")
    (tmp_path / "a.txt").write_text("é", "utf-16")
    with pytest.raises(InputError, match=r"a\.txt is not UTF-8"):
        user_message(tmp_path / "a.txt")


@pytest.mark.parametrize(
    "answer",
    [
        {"role": "assistant", "content": "b"},
        {"role": "assistant", "content": [{"type": "text", "text": "b"}]},
        {"role": "model", "parts": [{"text": "b"}]},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "b"}]},
    ],
)
def test_a_history_may_mix_our_messages_with_a_dialects(answer):
    messages = read_conversation(iter([user_message("a"), answer, user_message("c")]))
    assert [(m.role, m.text) for m in messages] == [
        ("user", "a"),
        ("assistant", "b"),
        ("user", "c"),
    ]


def test_a_dict_is_a_tool_or_a_builtin():
    schema = {"type": "object", "properties": {}}
    assert as_tool({"name": "a", "input_schema": schema}).input_schema == schema
    assert isinstance(as_tool({"googleSearch": {}}), Builtin)


def test_choices():
    given = [None, "none", "look", ToolChoice("any")]
    expected = [None, ToolChoice("none"), ToolChoice("force", "look"), ToolChoice("any")]
    assert [as_choice(choice) for choice in given] == expected


@pytest.mark.parametrize(
    ("read", "given", "words"),
    [
        (user_message, " ", "empty"),
        (user_message, [{"role": "user"}], "go in history"),
        (read_conversation, [], "empty"),
        (read_history, "Hello", "list of messages"),
        (as_tool, "tools.py", "load_tools"),
        (as_choice, {"type": "auto"}, "tool_choice"),
    ],
)
def test_mistakes_are_explained(read, given, words):
    with pytest.raises(InputError, match=words):
        read(given)
