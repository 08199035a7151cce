"""The script that runs llama.cpp's server: settings in on stdin, its address out on stdout."""

import json
import os
import sys
import threading

lazy import xllamacpp  # type: ignore[import-untyped]


def main() -> None:
    given = json.loads(sys.stdin.readline())
    watch = threading.Thread(target=_exit_with_parent, daemon=True)
    watch.start()
    settings = xllamacpp.CommonParams()
    settings.model.path, settings.model_alias = given["path"], {given["alias"]}
    settings.hostnames, settings.port = ["127.0.0.1"], 0
    # Any web page can post to a loopback port, so the server needs a key.
    settings.api_keys, settings.ui = [given["key"]], False
    settings.n_ctx, settings.cache_ram_mib = 16384, 512
    settings.n_predict = 2048  # A small model can repeat itself until the context is full.
    settings.cpuparams.n_threads = settings.cpuparams_batch.n_threads = given["threads"]
    settings.sampling.temp, settings.sampling.seed = 0, 0
    settings.verbosity = 1
    server = xllamacpp.Server(settings)
    print(server.listening_address, flush=True)
    watch.join()


def _exit_with_parent() -> None:
    # The pipe closes however the parent ends.
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    main()
