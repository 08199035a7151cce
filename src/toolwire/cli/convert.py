"""`toolwire convert`."""

import click

from toolwire.cli.shared import format_option, print_json, warn
from toolwire.core.errors import InputError, ProviderError
from toolwire.core.tools import DIALECTS
from toolwire.execution.documents import read_document
from toolwire.porting.conversion import convert


@click.command("convert")
@click.argument("file")
@click.option(
    "--to", required=True, metavar="TARGET", help=f"{', '.join(DIALECTS)}, or provider:name."
)
@click.option("--model", metavar="NAME", help="The model to fit the payload to.")
@click.option("--from", "source", metavar="DIALECT", help="FILE's dialect. Detected by default.")
@format_option()
def command(file: str, to: str, model: str | None, source: str | None, output_format: str) -> None:
    """Rewrite a request, reply or list of tools for another provider.

    FILE is JSON or YAML, or - for standard input. The payload goes to stdout, and a note for each
    change to stderr; --format json prints one object with payload, notes and model. Exits 1 if
    the target has no equivalent of something in FILE.
    """
    if file.lower().endswith(".py"):
        raise InputError(
            f"{file} is Python, and convert reads JSON or YAML. To see how its tools are sent, "
            f"run `toolwire audit --tools {file} --diff`."
        )
    try:
        converted = convert(read_document(file), to, source=source, model=model)
    except ProviderError as error:
        raise InputError(f"{file} holds no usable reply: {error}") from None
    if output_format == "json":
        print_json(
            {"payload": converted.payload, "notes": converted.notes, "model": converted.model}
        )
        return
    print_json(converted.payload)
    for note in converted.notes:
        warn(note)
