"""A server's result as a handler's return value."""

from typing import Any

from toolwire.core.json import JSON, dumps, loads
from toolwire.core.messages import Media

_READABLE = ("image/", "audio/", "video/", "text/", "application/pdf", "application/json")


def read_result(result: JSON) -> Any:
    """Text, the structured value, `Media`, or a list of those. Nothing is given twice.

    >>> text = {"type": "text", "text": '{"n": 1}'}
    >>> read_result({"content": [text], "structuredContent": {"n": 1}})
    {'n': 1}
    """
    items = _items(result)
    return items[0] if len(items) == 1 else items or ""


def read_failure(result: JSON) -> str:
    """All that a failed result says, as text."""
    return "\n".join(map(_as_text, _items(result))) or "The tool failed, and gave no reason."


def _items(result: JSON) -> list[Any]:
    blocks = [_block(block) for block in result.get("content", ())]
    texts = [block for block in blocks if isinstance(block, str)]
    values = []
    if (structured := result.get("structuredContent")) is not None:
        wrapped = isinstance(structured, dict) and structured.keys() == {"result"}
        if wrapped and _spell_out(texts, structured["result"]):
            # The SDKs wrap what is no object, and send each item of a list as one text.
            texts, values = [], [structured["result"]]
        else:
            texts, values = [text for text in texts if not _says(text, structured)], [structured]
    words = ["\n".join(texts)] if texts else []
    return [*words, *values, *(block for block in blocks if isinstance(block, Media))]


def _block(block: JSON) -> str | Media:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "image" | "audio", "data": data, "mimeType": kind}:
            return Media(kind, data)
        case {"resource": {"uri": uri, "text": text}}:
            return f"{uri}:\n{text}"
        case {"resource": {"blob": data, "mimeType": kind}} if kind.startswith(_READABLE):
            return Media(kind, data)
        case {"resource": {"uri": uri, "blob": _}}:
            return f"[{uri} is not shown: it is binary data that no model reads]"
    return _as_text({key: block[key] for key in block if key not in ("_meta", "icons")})


def _spell_out(texts: list[str], value: Any) -> bool:
    if len(texts) == 1 and _says(texts[0], value):
        return True
    return (
        isinstance(value, list)
        and len(texts) == len(value)
        and all(map(_says, texts, value, strict=True))
    )


def _says(text: str, value: Any) -> bool:
    try:
        return bool(text == value or loads(text) == value)
    except ValueError:
        return False


def _as_text(item: Any) -> str:
    if isinstance(item, Media):
        return f"[{item.mime_type} is not shown: a failure holds only text]"
    return item if isinstance(item, str) else dumps(item).decode()
