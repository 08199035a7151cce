"""llm-rosetta, which only converts."""

import logging

from llm_rosetta import ConversionPipeline

NAMES = {
    "openai-chat": "chat_completions",
    "openai-responses": "openai--open_responses",
    "anthropic": "messages",
    "gemini": "google_generate",
}

logging.disable()  # It would print a warning for each thing that it drops.


def converter(source, target):
    source, target = NAMES[source], NAMES[target]
    return lambda payload: ConversionPipeline(source, target).convert_request(payload)
