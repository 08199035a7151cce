"""Gemini's generateContent format."""

from toolwire.dialects.gemini.messages import decode_messages, encode_messages
from toolwire.dialects.gemini.reply import decode_reply, encode_error, encode_reply
from toolwire.dialects.gemini.request import SAMPLING, decode_request, encode_request
from toolwire.dialects.gemini.stream import StreamDecoder as stream_decoder
from toolwire.dialects.gemini.stream import StreamEncoder as stream_encoder
from toolwire.dialects.gemini.tools import NAME, decode_tools, encode_tools

MESSAGES_FIELD = "contents"
PLACES = {
    **{f"settings/{name}": f"generationConfig/{key}" for name, key in SAMPLING.items()},
    "settings/stop": "generationConfig/stopSequences",
    "settings/effort": "generationConfig/thinkingConfig",
    "settings/thinking_budget": "generationConfig/thinkingConfig",
    "tool_choice": "toolConfig",
    "output": "generationConfig/responseJsonSchema generationConfig/responseSchema"
    " generationConfig/responseFormat/0/text/schema generationConfig/responseMimeType",
    "instructions": "systemInstruction",
    "reply/message": "candidates/0/content",
    "reply/stop": "candidates/0/finishReason",
}

__all__ = [
    "MESSAGES_FIELD",
    "NAME",
    "PLACES",
    "decode_messages",
    "decode_reply",
    "decode_request",
    "decode_tools",
    "encode_error",
    "encode_messages",
    "encode_reply",
    "encode_request",
    "encode_tools",
    "stream_decoder",
    "stream_encoder",
]
