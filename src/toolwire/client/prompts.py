"""What callers hand over (prompts, histories, tools and choices), as canonical data."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, cast
lazy import base64
lazy import mimetypes
lazy from copy import deepcopy

from toolwire.client.adapters import tool_adapter
from toolwire.core.errors import InputError
from toolwire.core.json import JSON
from toolwire.core.messages import Media, Message, Text
from toolwire.core.tools import Builtin, Declaration, DeclaredTool, Tool, ToolChoice
lazy from toolwire.dialects.detection import read_tools
lazy from toolwire.dialects.parsing import decode_messages
lazy from toolwire.dialects.sdk_objects import plain
lazy from toolwire.schema.functions import tool

Prompt = str | Media | Path | Sequence[str | Media | Path]
ToolLike = Tool | Builtin | JSON | Callable[..., Any]

MAX_FILE_BYTES = 100 * 2**20
# Python's table lacks some of these, and names others in ways that no provider accepts.
_MEDIA_TYPES = {".webp": "image/webp", ".heic": "image/heic", ".wav": "audio/wav"}


def user_message(prompt: Prompt) -> Message:
    """A user's turn. A `Path` is read: as media where its suffix says so, or else as UTF-8 text.

    >>> user_message(["Compare ", "these."]).text
    'Compare these.'
    """
    items = prompt if isinstance(prompt, list | tuple) else (prompt,)
    parts = tuple([_part(item) for item in items])
    if not any(isinstance(part, Media) or part.text.strip() for part in parts):
        raise InputError("The prompt is empty. Give some text, a Media or a Path.")
    return Message("user", parts)


def read_history(history: Iterable[Any]) -> list[Message]:
    """A new list of our messages, from ours, any dialect's or an official SDK's."""
    if isinstance(history, str | bytes | dict) or not isinstance(history, Iterable):
        raise InputError(f"A history is a list of messages, not a {type(history).__name__}.")
    messages: list[Message] = []
    for ours, entries in groupby(history, Message.__instancecheck__):
        if ours:
            messages += entries
        else:
            messages += decode_messages([plain(entry) for entry in entries])
    return messages


def read_conversation(given: Prompt | Iterable[Any]) -> list[Message]:
    """The messages of something that is either a prompt or a history."""
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes | dict)
    items: list[Any] = list(cast(Iterable[Any], given)) if several else [given]
    if all(isinstance(item, str | Media | Path) for item in items):
        return [user_message(items)]
    return read_history(items)


def as_choice(choice: ToolChoice | str | None) -> ToolChoice | None:
    """A `ToolChoice` from a mode (`required` means `any`) or the name of the tool to force.

    >>> as_choice("get_weather").mode, as_choice("required").mode
    ('force', 'any')
    """
    match choice:
        case None | ToolChoice():
            return choice
        case "auto" | "any" | "none":
            return ToolChoice(choice)
        case "required":
            return ToolChoice("any")
        case str():
            return ToolChoice("force", choice)
    raise InputError(
        f"tool_choice is 'auto', 'any', 'none', a tool's name or a ToolChoice, not {choice!r}."
    )


def as_tool(item: ToolLike) -> Tool | Builtin:
    """A tool from a function, a framework's tool, or a dict of one declaration in any dialect."""
    if isinstance(item, Tool | Builtin):
        return item
    if isinstance(item, dict):
        found = _read_tool(item)
        return found if isinstance(found, Builtin) else DeclaredTool.of(found)
    if adapt := tool_adapter(item):
        return cast(Tool, adapt(item))
    if callable(item):
        return tool(item)
    raise InputError(
        f"A tool is a function, a Tool, a Builtin or a dict, not a {type(item).__name__}. "
        "To read tools from a file, use load_tools."
    )


def as_declaration(item: ToolLike) -> Declaration | Builtin:
    """What a request says of a tool."""
    found = as_tool(item)
    return found.declaration if isinstance(found, Tool) else found


def _read_tool(item: JSON) -> Declaration | Builtin:
    found = read_tools([deepcopy(item)])
    if len(found) != 1:
        raise InputError(f"A dict in tools must declare one tool, not {len(found)}. Split it up.")
    return found[0]


def _part(item: object) -> Text | Media:
    match item:
        case str():
            return Text(item)
        case Media():
            return item
        case Path():
            return _attachment(item)
    raise InputError(
        f"A prompt is text, a Media, a Path or a list of those, not a {type(item).__name__}. "
        "Earlier messages go in history."
    )


def _attachment(path: Path) -> Text | Media:
    kind = _MEDIA_TYPES.get(path.suffix.lower()) or mimetypes.MimeTypes().guess_type(path.name)[0]
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB. Attach a smaller file.")
        if kind and kind.startswith(("image/", "audio/", "video/", "application/pdf")):
            return Media(kind, base64.b64encode(path.read_bytes()).decode(), filename=path.name)
        return Text(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path} cannot be attached: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not UTF-8 text, and its suffix is not that of an image, PDF, sound or "
            "video. Save it as UTF-8, or pass Media(mime_type, data)."
        ) from None
