"""llm-rosetta, which only converts."""

from llm_rosetta import convert


def converter(source, target):
    source, target = (
        name.replace("-", "_").replace("gemini", "google") for name in (source, target)
    )
    return lambda payload: convert(payload, target, source)
