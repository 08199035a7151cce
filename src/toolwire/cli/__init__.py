"""The `toolwire` command: one module per subcommand, which only parses and prints."""

from importlib import import_module
from typing import Any

import click

from toolwire.cli.shared import warn
from toolwire.core.errors import NotPortable, ProviderError, RunError, ToolwireError

COMMANDS = ("run", "convert", "audit", "eval", "logs", "serve", "mock", "probe")


class _Commands(click.Group):
    """Imports only the subcommand that is asked for, and turns our errors into exit codes."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"toolwire.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ToolwireError as error:
            warn(f"Error: {error}")
            ctx.exit(_exit_code(error))


def _exit_code(error: ToolwireError) -> int:
    if isinstance(error, ProviderError) and error.code != "missing_key":
        return 3
    return 1 if isinstance(error, RunError | NotPortable) else 2


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="toolwire")
def main() -> None:
    """Declare an LLM tool once and run it on any provider.

    Exit codes: 0 fine; 1 a gate, verdict or run failed; 2 bad usage or input; 3 a provider could
    not be reached, or refused the request.
    """
