"""Google's JSON may spell a key in two ways, and give one object in place of a list."""

from binascii import b2a_base64
from enum import Enum
from functools import lru_cache
from typing import Any

from toolwire.core.json import JSON
from toolwire.dialects.extras import unreserved

# Below these, the keys are the user's own.
_USER_DATA = frozenset(
    {"args", "response", "labels", "headers", "partMetadata", "customConfigs", "schema"}
    | {"parameters", "parametersJsonSchema", "responseSchema", "responseJsonSchema"}
)
_COMMON = frozenset(
    {"candidates", "usageMetadata", "modelVersion", "responseId", "createTime", "index"}
    | {"content", "finishReason", "role", "parts", "text", "thought", "thoughtSignature"}
    | {"functionCall", "functionResponse", "id", "name", "args", "response", "willContinue"}
    | {"partialArgs", "jsonPath", "stringValue"}
)
# Names that the SDK and the published proto have for some fields.
_RENAMED = {"jsonSchema": "schema", "_responseJsonSchema": "responseJsonSchema"}
_RENAMED |= dict.fromkeys(("generation_output_config", "generationOutputConfig"), "outputConfig")


def tidy(value: Any) -> Any:
    """A copy with camelCase keys, no nulls, and the SDK's bytes and enums as text.

    >>> tidy({"function_call": {"id": None, "args": {"user_id": None}}, "thought_signature": b"a"})
    {'functionCall': {'args': {'user_id': None}}, 'thoughtSignature': 'YQ=='}
    """
    if isinstance(value, dict):
        return {
            (name := _camel(key)): item if name in _USER_DATA else tidy(item)
            for key, item in value.items()
            if item is not None
        }
    if isinstance(value, list | tuple):
        return [tidy(item) for item in value]
    if isinstance(value, bytes):
        return b2a_base64(value, newline=False).decode()
    return value.value if isinstance(value, Enum) else value


def tidy_top(wire: JSON) -> JSON:
    """`wire` with its own keys tidy. It is not copied if they already are, so do not change it."""
    if not _COMMON.issuperset(wire) or None in wire.values():
        wire = tidy(wire)
    return wire


def listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else () if value is None else (value,)


@lru_cache(maxsize=1024)
def _camel(key: str) -> str:
    # A caller's own `_field` is no snake case.
    if key.startswith("_"):
        return _RENAMED.get(key, unreserved(key))
    head, *words = key.split("_")
    return _RENAMED.get(key) or head + "".join(word[:1].upper() + word[1:] for word in words)
