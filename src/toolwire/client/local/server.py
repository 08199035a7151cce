"""llama.cpp's server, run inside this process on loopback."""

from __future__ import annotations

import atexit
import os
import secrets
import threading
from pathlib import Path
from typing import Any

from toolwire.client.local.download import NAME, weights
from toolwire.core.errors import InputError, missing_extra

_CONTEXT_TOKENS = 16384
_starting = threading.Lock()
_addresses: dict[str, tuple[str, str]] = {}
_servers: list[Any] = []


def serve(name: str) -> tuple[str, str]:
    """The base URL and key of a server for the GGUF file `name`, or for the default model if "".

    It starts at the first call, and runs until the process ends.
    """
    with _starting:
        if name not in _addresses:
            _addresses[name] = _start(name)
        return _addresses[name]


def _start(name: str) -> tuple[str, str]:
    # All that can be wrong is checked before the download.
    threads = _threads()
    path = _gguf_file(name) if name else None
    llama = _llama()
    key = secrets.token_urlsafe()
    settings = llama.CommonParams()
    settings.model.path = str(path or weights())
    settings.model_alias = {path.stem if path else NAME}
    settings.hostnames, settings.port = ["127.0.0.1"], 0
    # Any web page can post to a loopback port, so the server needs a key.
    settings.api_keys, settings.ui = [key], False
    settings.n_ctx, settings.cache_ram_mib = _CONTEXT_TOKENS, 512
    settings.cpuparams.n_threads = settings.cpuparams_batch.n_threads = threads
    settings.sampling.temp, settings.sampling.seed = 0, 0
    settings.verbosity = -1
    try:
        _servers.append(llama.Server(settings))
    except RuntimeError:
        raise InputError(
            f"llama.cpp cannot load {settings.model.path}. It may be cut short, of an unknown "
            "architecture or too large for the memory. Delete it and download it again."
        ) from None
    atexit.register(_stop, os.getpid())
    return f"{_servers[-1].listening_address}/v1", key


def _stop(owner: int) -> None:
    if os.getpid() == owner:
        _servers.clear()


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


def _llama() -> Any:
    # Read when the library loads. Threads that spin are several times slower on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    try:
        import xllamacpp  # type: ignore[import-untyped]
    except ModuleNotFoundError:
        raise missing_extra("local", "The local model") from None
    except ImportError as error:
        fix = "Reinstall the `local` extra."
        if "libgomp" in str(error):
            fix = "Install OpenMP: `apt install libgomp1` or `dnf install libgomp`."
        raise InputError(f"llama.cpp cannot be loaded ({error}). {fix}") from None
    return xllamacpp
