"""Anthropic's Messages format."""

from toolwire.dialects.anthropic.messages import decode_messages, encode_messages
from toolwire.dialects.anthropic.reply import decode_reply, encode_error, encode_reply
from toolwire.dialects.anthropic.request import decode_request, encode_request
from toolwire.dialects.anthropic.stream import StreamDecoder as stream_decoder
from toolwire.dialects.anthropic.stream import StreamEncoder as stream_encoder
from toolwire.dialects.anthropic.tools import NAME, decode_tools, encode_tools

MESSAGES_FIELD = "messages"
PLACES = {
    "settings/stop": "stop_sequences",
    "settings/effort": "output_config/effort thinking",
    "settings/thinking_budget": "thinking/budget_tokens output_config/effort thinking",
    "output": "output_config/format/schema output_format/schema",
    "instructions": "system",
    "reply/message": "content",
    "reply/stop": "stop_reason",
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
