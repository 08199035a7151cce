"""Runs the gateway's workers on one socket until a signal stops them."""

import gc
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from multiprocessing import parent_process
from tempfile import TemporaryDirectory
lazy import resource

from msgspec.structs import replace
lazy import uvicorn
lazy from uvicorn.supervisors import Multiprocess

from toolwire.core.errors import InputError, missing_extra
from toolwire.core.tools import DIALECTS
from toolwire.dialects.codec import codec
from toolwire.gateway.config import Config
from toolwire.state.stores import open_store
lazy from toolwire.gateway.app import Gateway

_BACKLOG = 4096
#: Longer than a load balancer keeps an idle connection, so that it never reuses a closed one.
_KEEP_ALIVE_SECONDS = 620


def serve(config: Config, announce: Callable[[str], None]) -> None:
    """Serve until SIGTERM or Ctrl-C, then drain. `announce` gets the URL once it is listening."""
    if not all(map(find_spec, ("uvicorn", "httptools", "prometheus_client"))):
        raise missing_extra("gateway", "The gateway")
    _allow_many_sockets()
    with ExitStack() as stack:
        if config.workers > 1:
            folder = stack.enter_context(TemporaryDirectory(prefix="toolwire-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
            config = replace(config, store=config.store or f"{folder}/state.db")
        # A mistake in the settings should be one message here, not a traceback in each worker.
        open_store(config.store).get("gateway")
        _worker(config).close()
        listener = stack.enter_context(_listen(config.host, config.port))
        settings = uvicorn.Config(
            partial(_worker, config),
            factory=True,
            workers=config.workers,
            http="httptools",
            ws="none",
            lifespan="on",
            backlog=_BACKLOG,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=config.limits.drain_seconds,
            timeout_worker_healthcheck=60,
        )
        # uvicorn raises the signal again once it has drained, which would end us uncleanly.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        host, port = listener.getsockname()[:2]
        with suppress(KeyboardInterrupt):
            announce(f"http://{f'[{host}]' if ':' in host else host}:{port}")
            if config.workers > 1:
                Multiprocess(settings, sockets=[listener]).run()
            else:
                uvicorn.Server(settings).run([listener])


def _worker(config: Config) -> Gateway:
    # Its lazy import must wait until now, since the metrics' library reads its variable then.
    gateway = Gateway(config)
    import_module("toolwire.client.async_http")
    for dialect in DIALECTS:
        codec(dialect)
    if supervisor := parent_process():
        threading.Thread(target=_stop_after, args=(supervisor.join,), daemon=True).start()
    gc.freeze()  # The collector need never look at modules again.
    return gateway


def _stop_after(wait: Callable[[], None]) -> None:
    """A worker that outlived a killed supervisor would hold the port, and the keys, for ever."""
    wait()
    signal.raise_signal(signal.SIGTERM)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, TypeError) as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error}. Choose another.") from None


def _allow_many_sockets() -> None:
    """A stream takes two sockets, and the usual soft limit is 1,024."""
    if sys.platform != "win32":
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (hard if hard > 0 else max(soft, 10_240), hard)
            )
