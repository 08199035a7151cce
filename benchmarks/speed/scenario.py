"""What the server and every contender agree on: the tools, the prompts and the right answers."""

from typing import Literal
from zlib import crc32

MODELS = {
    "openai-chat": "gpt-5.2",
    "openai-responses": "gpt-5.2",
    "anthropic": "claude-sonnet-5-6",
    "gemini": "gemini-3.8-flash",
}
KEY, MAX_TOKENS = "not-a-real-key", 1024
ARGUMENTS = {"days": 3, "units": "metric", "tags": ["rain", "wind"]}
TOOL_MARK = "from sample data"


def base_url(dialect, port):
    return f"http://127.0.0.1:{port}{'/v1' if dialect.startswith('openai') else ''}"


def prompt(until, parallel=1, events=0, paced=False):
    """Has the server call tools, `parallel` at a time, until the conversation has `until` results.

    With `events`, each call has an argument of that many 20-byte pieces.
    """
    return f"Look these cities up. <script {until} {parallel} {events} {int(paced)}>"


def answer(tools, results):
    """The server's last words. They say what it found in the request."""
    return f"I was shown {tools} tools and {results} right results."


def city(number, events):
    """The pieces of call `number`'s first argument."""
    return [f"City {number}", *(f" a longer name {piece:05}" for piece in range(events))]


def receipt(city, days, units, tags):
    return f"receipt-{crc32(f'{city}{days}{units}{tags}'.encode())}"


def declarations(count, edition=""):
    """The tools of `functions`, declared by hand. No two have the same schema."""
    return [
        {
            "name": f"report_{number}",
            "description": f"Report {number} on a city, {TOOL_MARK}.",
            "parameters": {
                "type": "object",
                "properties": {
                    "city": {"type": "string", "description": f"A city in area {number}{edition}."},
                    "days": {"type": "integer", "description": "How far to look ahead."},
                    "units": {"type": "string", "enum": ["metric", "imperial"]},
                    "tags": {"type": "array", "items": {"type": "string"}},
                },
                "required": ["city", "days"],
            },
        }
        for number in range(count)
    ]


def functions(count, result_bytes=0, is_async=False, edition=""):
    """Typed, documented tools, whose results prove that the arguments arrived whole."""
    detail = "Mild and dry. " * (result_bytes // 14)
    Units = Literal["metric", "imperial"]

    def make(number):
        def plain(city: str, days: int, units: Units = "metric", tags: list[str] | None = None):
            return {"proof": receipt(city, days, units, tags), "detail": detail}

        async def awaited(
            city: str, days: int, units: Units = "metric", tags: list[str] | None = None
        ):
            return plain(city, days, units, tags)

        function = awaited if is_async else plain
        function.__name__ = f"report_{number}"
        function.__doc__ = f"""Report {number} on a city, {TOOL_MARK}.

        Args:
            city: A city in area {number}{edition}.
            days: How far to look ahead.
        """
        return function

    return [make(number) for number in range(count)]
