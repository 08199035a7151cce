"""`toolwire mock`: a mock provider for programs in any language."""

import threading
from contextlib import suppress

import click

from toolwire.cli.shared import warn
from toolwire.testing.provider import MockProvider
from toolwire.testing.scripts import read_script
from toolwire.testing.steps import Action, Received
lazy from toolwire.execution.documents import read_document


class _Logged(MockProvider):
    def record(self, received: Received) -> None:
        line = f"{received.status} {received.dialect} {received.model} {received.refusal or ''}"
        warn(line.rstrip().replace("\n", " "))


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="[default: any free port]")
@click.option("--script", metavar="FILE", help="A JSON or YAML list of replies and faults.")
@click.option("--no-checks", is_flag=True, help="Also accept what a vendor would refuse.")
def command(port: int, script: str | None, no_checks: bool) -> None:
    """Serve a mock of OpenAI, Anthropic and Gemini on loopback.

    It prints the variables that point an SDK at it. Past the end of its script, it calls the
    first tool once and then answers.
    """
    steps: list[Action] = []
    if script:
        steps = read_script(read_document(script), script)
    with _Logged(port=port, checks=not no_checks) as mock, suppress(KeyboardInterrupt):
        mock.script(*steps)
        click.echo("\n".join(f"export {name}={value}" for name, value in mock.env().items()))
        warn(f"Listening on {mock.url}. Press Ctrl-C to stop.")
        threading.Event().wait()
