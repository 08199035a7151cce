"""`toolwire serve`: any SDK in front, any provider behind."""

import click

from toolwire.cli.shared import warn
lazy from toolwire.gateway.config import read_config
lazy from toolwire.gateway.server import serve


@click.command()
@click.option("--config", metavar="FILE", help="A TOML file of aliases, clients, limits and logs.")
@click.option("--host", help="Any but loopback needs client keys.  [default: 127.0.0.1]")
@click.option("--port", type=click.IntRange(0, 65535), help="0 is any free port.  [default: 8400]")
@click.option("--workers", type=click.IntRange(1), help="Processes.  [default: 1]")
@click.option(
    "--store", metavar="PATH_OR_URL", help="SQLite or redis://, for state that is shared."
)
def command(config: str | None, **overrides: object) -> None:
    """Serve the OpenAI, Anthropic and Gemini APIs from any provider.

    Point an SDK's base URL here, and name models as provider:name. Provider keys come from the
    usual variables. The calls that a client receives fit the schemas that it sent.
    """
    serve(
        read_config(config, **overrides),
        lambda url: warn(f"Listening on {url}. OpenAI's SDKs take {url}/v1. Press Ctrl-C to stop."),
    )
