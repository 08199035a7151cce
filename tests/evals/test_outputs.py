import html
import json
import os
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.evals.helpers import answer, call, weather_cases
from tests.support import need_program
from toolwire.testing import Fail, Say

MARKUP = "</script><img src=x onerror=document.title='ran'> `a` | @team \x1b[2J\x00"
CHROMIUM = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--dump-dom"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
# Uses the page as a reader would, and leaves what it saw in the body.
READER = """<script>
const shown = () => document.querySelectorAll("#failures details").length;
const choose = (id, value) => { byId(id).value = value; byId(id).oninput(); return shown(); };
const seen = {title: document.title, images: document.images.length, first: shown()};
byId("more").click();
seen.all = shown();
seen.fault = choose("fault", "provider_failure");
choose("fault", "");
seen.search = choose("search", "ONERROR");
seen.sides = [...document.querySelectorAll(".sides pre")].map(side => side.textContent);
choose("search", "");
document.querySelector('[title="Expected weather, chose pay"] button').click();
seen.cell = byId("count").textContent;
document.body.textContent = JSON.stringify(seen);
</script>"""


@pytest.fixture
def result(cli, mock_provider):
    answer(mock_provider)
    cli(weather_cases(3), "--out", "base.json")
    replies = {0: call("weather", city=MARKUP), 1: call(MARKUP), 2: Fail(400), 3: Say("No.")}
    answer(mock_provider, replies, call("pay", amount=1))
    outputs = "--report", "r.html", "--junit", "ci/r.xml", "--markdown", "r.md"
    return cli(weather_cases(110), "--baseline", "base.json", *outputs)


def test_the_report_filters_and_keeps_model_output_as_text(result, tmp_path):
    page = tmp_path / "r.html"
    assert not re.search(r"https?://|<img", page.read_text(encoding="utf-8").split('id="data"')[0])
    page.write_bytes(page.read_bytes() + READER.encode())
    command = [need_program("chromium"), *CHROMIUM, f"--user-data-dir={tmp_path}/profile"]
    dom = subprocess.run([*command, page.as_uri()], capture_output=True, text=True, check=True)
    seen = json.loads(html.unescape(re.search("<body>(.*)", dom.stdout)[1].split("</body>")[0]))
    expected, actual, *_ = seen.pop("sides")
    assert '"city": "Oslo"' in expected
    assert "</script><img src=x" in actual
    counts = {"first": 100, "all": 110, "fault": 1, "search": 2, "cell": "106 of 110"}
    assert seen == {"title": "toolwire eval", "images": 0, **counts}


def test_junit_markdown_and_the_terminal_keep_text_inert(result):
    model, gate = ElementTree.parse("ci/r.xml").getroot()
    assert [model.get(key) for key in ("tests", "failures", "errors")] == ["110", "109", "1"]
    assert gate.get("failures") == "1"
    text = Path("r.md").read_text(encoding="utf-8")
    assert "| Routing accuracy | 100.0% | 50.0% | -50.0 |" in text
    assert text.startswith("### Gate failed")
    assert "@team" in text
    assert not re.search("[<@\x1b]", re.sub(r"(`+) .*? \1(?!`)", "", text))
    assert "onerror" in result.stdout
    assert "\x00" not in result.output
