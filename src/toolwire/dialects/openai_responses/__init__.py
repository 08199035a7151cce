"""OpenAI's Responses API."""

from toolwire.dialects.openai_responses.messages import decode_messages, encode_messages
from toolwire.dialects.openai_responses.reply import decode_reply, encode_reply
from toolwire.dialects.openai_responses.request import decode_request, encode_request
from toolwire.dialects.openai_responses.stream import StreamDecoder as stream_decoder
from toolwire.dialects.openai_responses.stream import StreamEncoder as stream_encoder
from toolwire.dialects.openai_responses.tools import NAME, decode_tools, encode_tools
from toolwire.dialects.openai_shared import encode_error

MESSAGES_FIELD = "input"
PLACES = {
    "settings/max_tokens": "max_output_tokens",
    "settings/effort": "reasoning/effort",
    "settings/thinking_budget": "reasoning/effort",
    "tool_choice": "tool_choice parallel_tool_calls",
    "output": "text/format/schema text/format",
    "instructions": "instructions",
    "reply/message": "output",
    "reply/stop": "status",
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
