"""A run for a pull request and for a CI server."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from toolwire.core.markdown import inert, table
from toolwire.evals import tables
from toolwire.evals.gate import Gate
from toolwire.evals.results import Results

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def markdown(results: Results, gate: Gate | None = None) -> str:
    """The gate, verdict first, then the scores. Text from a case or model stays text."""
    gated = [] if gate is None else list(tables.gate_sections(results, gate))
    sections = [
        *gated[-1:],
        *gated[:-1],
        tables.comparison(results),
        *tables.details(results),
    ]
    if warnings := tables.warnings(results):
        sections.append(tables.Section("Notes", lines=warnings))
    blocks = []
    for title, rows, lines in sections:
        blocks.append(f"### {inert(title)}")
        if rows:
            blocks.append(table(map(inert, row) for row in rows))
        if lines:
            blocks.append("\n".join(f"- {inert(line)}" for line in lines))
    return "\n\n".join(blocks) + "\n"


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
