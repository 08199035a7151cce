"""`toolwire probe`."""

import click

from toolwire.cli.shared import base_url_option, format_option, print_json, printable, warn
lazy from toolwire.client.model import Model
lazy from toolwire.probing import MOST_REQUESTS, overrides, probe


@click.command("probe")
@click.option("--model", "spec", required=True, help="provider:name.")
@base_url_option
@click.option("--max-tokens", type=click.IntRange(1), default=512, show_default=True)
@format_option()
def command(spec: str, base_url: str | None, max_tokens: int, output_format: str) -> None:
    """Check a live model against its profile, with a few small requests on your key.

    Exits 1 if they differ, and prints the override to use.
    """
    model = Model(spec, base_url=base_url, max_tokens=max_tokens)
    warn(
        f"Sending {model.spec} up to {MOST_REQUESTS} requests, of {max_tokens} output tokens each."
    )
    findings = []
    for finding in probe(model):
        findings.append(finding)
        if output_format == "text":
            verdict = "  differs from the profile" if finding.override else ""
            detail = finding.detail and f"\n    {finding.detail}"
            click.echo(
                printable(f"{finding.feature:32}{finding.seen:8}{verdict}".rstrip() + detail)
            )
    changes = overrides(findings)
    if output_format == "json":
        print_json({"model": model.spec, "findings": findings, "profile": changes})
    elif changes:
        click.echo(printable(f"\nUse: tw.Model({model.spec!r}, profile={changes!r})"))
    else:
        click.echo("\nThe profile needs no change.")
    raise SystemExit(bool(changes))
