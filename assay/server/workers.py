"""The processes of `assay serve`, on uvicorn."""

import gc
import ipaddress
import logging
import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from starlette.routing import Router
from uvicorn.supervisors import Multiprocess

from assay.core.console import note
from assay.core.errors import ConfigError
from assay.server.app import create_app
from assay.server.decider import Decider

TOKEN_VARIABLE = "ASSAY_TOKEN"
UVICORN_OPTIONS: dict[str, Any] = {
    "access_log": False,
    "log_level": "warning",
    "proxy_headers": False,
    "server_header": False,
    "timeout_keep_alive": 75,  # a load balancer usually keeps a connection for 60 seconds, and must close it first
}
_STARTING_SECONDS = 60
"""A worker that doesn't answer its supervisor for so long is replaced. Importing torch can hold it for seconds."""


def serve(config: Path, settings: Sequence[str], host: str, port: int, workers: int) -> None:
    """Until SIGINT or SIGTERM, after which the requests that have begun are answered."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    if token is None and not _is_loopback(host):
        raise ConfigError(
            f"Other machines can reach {host or 'every address'}, so it needs a token. Set the environment variable "
            f"{TOKEN_VARIABLE} to a long secret, which clients send as `Authorization: Bearer TOKEN`."
        )
    build = partial(_worker, config.absolute(), list(settings), token)
    if workers > 1:
        Decider(config, settings).close()  # a bad config ends the command, rather than each worker again and again
    options = uvicorn.Config(
        build if workers > 1 else build(),
        factory=workers > 1,
        workers=workers,
        timeout_worker_healthcheck=_STARTING_SECONDS,
        **UVICORN_OPTIONS,
    )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family, backlog=options.backlog) as listener:
        note(f"Listening on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        if workers > 1:
            Multiprocess(options, sockets=[listener]).run()
        else:
            uvicorn.Server(options).run([listener])


def _worker(config: Path, settings: list[str], token: str | None) -> Router:
    logging.basicConfig(format="%(asctime)s worker %(process)d: %(message)s")
    logging.getLogger("assay.server").setLevel(logging.INFO)
    if supervisor := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=[supervisor], daemon=True).start()
    app = create_app(Decider(config, settings), token)
    gc.freeze()  # a full collection would otherwise walk the libraries' objects, with requests waiting
    return app


def _stop_after(supervisor: multiprocessing.process.BaseProcess) -> None:
    """The workers of a supervisor that was killed would keep its port from the next."""
    supervisor.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
