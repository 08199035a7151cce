"""llama.cpp's server on loopback, for as long as this process lives.

It runs in a child process. Loaded into this one, the library hangs or crashes at exit when a
request is in flight or the process has forked.
"""

import atexit
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
from importlib.util import find_spec
from pathlib import Path

from toolwire.client.local.download import NAME, weights
from toolwire.core.errors import InputError, missing_extra
from toolwire.core.json import dumps

_WORKER = Path(__file__).with_name("worker.py")
_starting = threading.Lock()
_addresses: dict[str, tuple[str, str]] = {}


def serve(name: str) -> tuple[str, str]:
    """The base URL and key of a server for the GGUF file `name`, or for the default model if "".

    It starts at the first call.
    """
    with _starting:
        if name not in _addresses:
            _addresses[name] = _start(name)
        return _addresses[name]


def _start(name: str) -> tuple[str, str]:
    threads = _threads()
    given = _gguf_file(name) if name else None
    if find_spec("xllamacpp") is None:
        raise missing_extra("local", "The local model")
    path, key = given or weights(), secrets.token_urlsafe()
    alias = given.stem if given else NAME
    with tempfile.TemporaryFile() as log:
        worker = subprocess.Popen(
            [sys.executable, "-P", _WORKER],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            # Threads that spin are several times slower on a busy machine.
            env={"OMP_WAIT_POLICY": "passive", **os.environ},
            start_new_session=True,  # Ctrl-C stops a request, not the server.
        )
        atexit.register(_stop, worker, os.getpid())
        assert worker.stdin is not None
        assert worker.stdout is not None
        settings = {"path": str(path), "alias": alias, "key": key, "threads": threads}
        worker.stdin.write(dumps(settings) + b"\n")
        for line in worker.stdout:
            if line.startswith(b"http://"):
                return f"{line.decode().strip()}/v1", key
        status = worker.wait()
        log.seek(0)
        raise InputError(_failure(path, status, log.read().decode(errors="replace")))


def _stop(worker: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() == owner:  # A fork's exit must leave its parent's server running.
        with worker:
            worker.kill()


def _failure(path: Path, status: int, log: str) -> str:
    if "libgomp" in log:
        return "llama.cpp needs OpenMP. Run `apt install libgomp1` or `dnf install libgomp`."
    if status == -signal.SIGILL:
        return "This build of llama.cpp needs a CPU with AVX2. Use `ollama:` or another server."
    lines = log.strip().splitlines() or [f"exit status {status}"]
    cause = next((line for line in lines if "error loading model" in line), lines[-1])
    return (
        f"llama.cpp cannot run {path} ({cause.rpartition('error loading model: ')[2]}). "
        "If the file is damaged, delete it and download it again."
    )


def _threads() -> int:
    given = os.environ.get("TOOLWIRE_LOCAL_THREADS")
    if not given:
        usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
        cores = len(usable) or os.cpu_count() or 1
        # On a large machine, half are hyperthreads or slow cores, and memory sets the pace.
        return max(min(cores, 4), min(cores // 2, 8))
    if not given.isdecimal() or not 1 <= int(given) <= 512:
        raise InputError(f"TOOLWIRE_LOCAL_THREADS must be from 1 to 512, not {given!r}.")
    return int(given)


def _gguf_file(name: str) -> Path:
    path = Path(name).expanduser()
    fix = "Give local: the path of a .gguf file, or use `local` alone for the default model."
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise InputError(f"local:{name}: {error.strerror}. {fix}") from None
    if magic != b"GGUF":
        raise InputError(f"local:{name} is not a GGUF file. {fix}")
    return path
