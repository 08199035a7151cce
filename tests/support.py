"""What tests need from outside the project. Each skips when that is absent, but never in CI."""

import importlib
import json
import os
import shutil
import socket
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def absent(what):
    if os.environ.get("TOOLWIRE_REQUIRE_ALL"):
        pytest.fail(f"CI must provide {what}")
    pytest.skip(f"needs {what}", allow_module_level=True)


def need_program(name):
    return shutil.which(name) or absent(f"{name} on PATH")


def need_module(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        absent(f"the {name} package")


def corpus():
    folder = os.environ.get("TOOLWIRE_CORPUS")
    if not folder or not Path(folder).is_dir():
        absent("the recorded traffic, in the folder that TOOLWIRE_CORPUS names")
    return Path(folder)


@cache
def traffic(dialect):
    """The recorded exchanges of one dialect. Shared between tests, so do not change them."""
    with (corpus() / "traffic" / f"{dialect}.jsonl").open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
