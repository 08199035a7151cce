import subprocess
import sys
import threading
import time

import pytest
import urllib3

from tests.servers import cached_weights
from tests.support import need_module
from toolwire.client.local import download, serve, server, weights
from toolwire.core.errors import InputError, NetworkError


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty cache, and the names of the files fetched from a hub that sends nothing."""
    fetched = []
    need_module("gguf")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def fetch(repository, name, revision, local_dir):
        local_dir.mkdir(exist_ok=True)
        fetched.append(name)
        time.sleep(0.01)

    monkeypatch.setattr(need_module("huggingface_hub"), "hf_hub_download", fetch)
    monkeypatch.setattr(
        "toolwire.client.local.granite.write_gguf", lambda _, target: target.write_text("whole")
    )
    return fetched


def test_racing_first_runs_download_once(hub, capsys):
    racers = [threading.Thread(target=weights) for _ in range(3)]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
    assert (weights().read_text(), hub.count("model.safetensors")) == ("whole", 1)
    assert not any(path.is_dir() for path in weights().parent.iterdir())
    assert capsys.readouterr().out == ""


def test_an_interrupted_conversion_leaves_no_model(hub, monkeypatch):
    def interrupted(_, target):
        target.write_text("half")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("toolwire.client.local.granite.write_gguf", interrupted)
        with pytest.raises(KeyboardInterrupt):
            weights()
    assert not download.weights_path().exists()
    assert weights().read_text() == "whole"


@pytest.mark.parametrize(
    ("failure", "error", "message"),
    [
        (FileNotFoundError("not on the hub, nor cached"), NetworkError, "Check the connection"),
        (OSError(28, "No space left on device"), InputError, "No space.*XDG_CACHE_HOME"),
    ],
)
def test_a_failed_download_names_the_fix(hub, monkeypatch, failure, error, message):
    def fail(*_, **__):
        raise failure

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail)
    with pytest.raises(error, match=message):
        weights()


@pytest.mark.parametrize(
    ("content", "threads", "message"),
    [
        (None, "", "No such file"),
        (b"<html>", "", "not a GGUF file"),
        (b"GGUF", "many", "TOOLWIRE_LOCAL_THREADS"),
        (b"GGUF", "1", "--extra local"),
    ],
)
def test_a_bad_setup_names_the_fix(tmp_path, monkeypatch, content, threads, message):
    monkeypatch.setenv("TOOLWIRE_LOCAL_THREADS", threads)
    monkeypatch.setattr(server, "find_spec", lambda name: None)
    if content:
        (tmp_path / "m.gguf").write_bytes(content)
    with pytest.raises(InputError, match=message):
        serve(str(tmp_path / "m.gguf"))


@pytest.mark.parametrize(
    ("library", "message"),
    [(None, "cannot run .*m.gguf"), ("raise ImportError('libgomp.so.1')", "install libgomp1")],
)
def test_a_server_that_cannot_start_says_why(tmp_path, monkeypatch, library, message):
    need_module("xllamacpp")
    if library:
        (tmp_path / "xllamacpp.py").write_text(library)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (tmp_path / "m.gguf").write_bytes(b"GGUF and no more")
    with pytest.raises(InputError, match=message):
        serve(str(tmp_path / "m.gguf"))


@pytest.mark.parametrize("ending", ["sys.exit()", "os._exit(0)"])
def test_the_server_is_quiet_needs_its_key_and_ends_with_its_process(ending):
    need_module("xllamacpp")
    script = f"""
import os, sys, urllib3
from toolwire.client.local import serve
url, key = serve(sys.argv[1])
if os.fork() == 0:
    sys.exit()
os.wait()
body = dict(messages=[dict(role="user", content="Hi")], max_tokens=1)
for headers in ({{}}, dict(authorization="Bearer " + key)):
    print(urllib3.request("POST", url + "/chat/completions", json=body, headers=headers,
                          timeout=100).status)
print(url, flush=True)
{ending}
"""
    command = [sys.executable, "-c", script, cached_weights()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    *statuses, url = done.stdout.split()
    assert (statuses, done.stderr) == (["401", "200"], "")
    for _ in range(200):
        try:
            urllib3.request("GET", f"{url}/models", retries=False)
        except urllib3.exceptions.HTTPError:
            return
        time.sleep(0.05)
    pytest.fail("the server outlived its process")
