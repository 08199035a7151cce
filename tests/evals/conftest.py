import json

import pytest
from click.testing import CliRunner

from tests.evals.helpers import DECLARED, MODEL
from toolwire.cli import main


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def cli(mock_provider, tmp_path):
    """Runs `toolwire eval` on some cases, with the mock as its model."""
    (tmp_path / "tools.json").write_text(json.dumps(DECLARED))

    def run(cases, *arguments, model=MODEL):
        (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
        command = ["eval", "cases.jsonl", "--tools", "tools.json", "--model", model, *arguments]
        return CliRunner().invoke(main, command, catch_exceptions=False)

    return run
