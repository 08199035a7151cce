"""OpenAI's Chat Completions, and the many servers that imitate it."""

from toolwire.dialects.openai_chat.messages import decode_messages, encode_messages
from toolwire.dialects.openai_chat.reply import decode_reply, encode_reply
from toolwire.dialects.openai_chat.request import decode_request, encode_request
from toolwire.dialects.openai_chat.stream import StreamDecoder as stream_decoder
from toolwire.dialects.openai_chat.stream import StreamEncoder as stream_encoder
from toolwire.dialects.openai_chat.tools import NAME, decode_tools, encode_tools
from toolwire.dialects.openai_shared import encode_error

MESSAGES_FIELD = "messages"
PLACES = {
    "settings/max_tokens": "max_completion_tokens max_tokens",
    "settings/effort": "reasoning_effort",
    "settings/thinking_budget": "reasoning_effort",
    "tool_choice": "tool_choice function_call parallel_tool_calls",
    "output": "response_format/json_schema/schema response_format",
    "reply/message": "choices/0/message",
    "reply/stop": "choices/0/finish_reason",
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
