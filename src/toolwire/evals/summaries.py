"""A run for a pull request and for a CI server."""

from __future__ import annotations

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from toolwire.evals import tables
from toolwire.evals.gate import Gate
from toolwire.evals.results import Results

# Markup, and what a code host turns into a link, a mention or a reference.
_ACTIVE = re.compile(
    r"[\\`*\[\]|~&@#]|<\S|^>|\$.*\$|(?<![^\W_])_|_(?![^\W_])|:/|www\.|[\x00-\x1f]|^[-+] |^\d+[.)] "
)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def markdown(results: Results, gate: Gate | None = None) -> str:
    """The comparison, the gate and the weakest tools. Text from a case or model stays text."""
    sections = [
        tables.comparison(results),
        *(tables.gate_sections(results, gate) if gate is not None else ()),
        *tables.details(results),
    ]
    if warnings := tables.warnings(results):
        sections.append(tables.Section("Notes", lines=warnings))
    blocks = []
    for title, rows, lines in sections:
        blocks.append(f"### {_inert(title)}")
        if rows:
            blocks.append(
                "\n".join([_row(rows[0]), "|---" * len(rows[0]) + "|", *map(_row, rows[1:])])
            )
        if lines:
            blocks.append("\n".join(f"- {_inert(line)}" for line in lines))
    return "\n\n".join(blocks) + "\n"


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(_inert(cell).replace('|', '¦') for cell in cells)} |"


def _inert(text: str) -> str:
    """`text`, in a code span if Markdown would act on any of it."""
    if not _ACTIVE.search(text):
        return text
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return " ".join([fence, re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text), fence])


def junit(results: Results, gate: Gate | None = None) -> str:
    """A suite for each model with a test for each trial, and one for the gate.

    A model's mistake is a `failure`, and a provider's is an `error`.
    """
    root = Element("testsuites", name="toolwire eval")
    for name, trials in results.trials.items():
        suite = _add(root, "testsuite", name=name)
        for trial in trials:
            seconds = f"{trial.answer.seconds:.3f}"
            test = _add(suite, "testcase", classname=name, name=trial.case, time=seconds)
            if why := tables.explain(trial):
                case, fault = results.cases[trial.case], trial.verdict and trial.verdict.fault
                kind = "failure" if fault else "error"
                text = f"{case.place}\n{case.input}\n{why}"
                _add(test, kind, text, type=fault or "provider_failure", message=why)
    if gate is not None:
        test = _add(_add(root, "testsuite", name="gate"), "testcase", classname="gate", name="gate")
        if not gate:
            _add(test, "failure", "\n".join(tables.gate_lines(gate)), message=gate.reasons[0])
    for suite in (root, *root):
        for attribute, tag in ("tests", "testcase"), ("failures", "failure"), ("errors", "error"):
            suite.set(attribute, str(len(suite.findall(f".//{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add(parent: Element, tag: str, text: str = "", **attributes: str) -> Element:
    clean = {key: _NOT_XML.sub("\ufffd", value) for key, value in attributes.items()}
    child = SubElement(parent, tag, clean)
    child.text = _NOT_XML.sub("\ufffd", text)
    return child
