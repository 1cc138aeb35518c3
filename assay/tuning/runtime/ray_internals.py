"""All that Assay uses of Ray's private names. Each stands in for a setting or a getter that Ray lacks."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import ray
from ray._private import ray_constants
from ray._private.node import Node
from ray.tune.execution import class_cache

from assay.core.errors import AssayError
from assay.core.overrides import environment

UNWANTED_SERVICES = ("start_api_server", "start_monitor", "start_log_monitor")
"""The first asks cloud metadata services where it runs, even with usage statistics off. The others, the autoscaler
and the forwarding of logs, would only cost a process each."""
SYSTEM_CONFIG = {
    "preload_python_modules": ["assay.core.own_process", "assay.tuning.trials.trial"],
    "worker_niceness": 0,  # or trials would run at a lower priority than the command that asked for them
    "kill_idle_workers_interval_ms": 0,  # never: one that waits a second for its trial would have to be replaced
}


def no_outward_address() -> AbstractContextManager[None]:
    """Keep Ray from finding this machine's address by a route to a public DNS server.

    Ray reads the switch when it is imported, which a caller who passes its objects has done already.
    """
    return _replaced(ray_constants, ENABLE_RAY_CLUSTER=False)


@contextmanager
def offline_nodes() -> Iterator[None]:
    services = dict.fromkeys(UNWANTED_SERVICES, lambda *_, **__: None)
    with (
        environment({ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}),
        no_outward_address(),
        _replaced(Node, **services),
    ):
        yield


def no_trial_variables() -> AbstractContextManager[None]:
    """Tune gives trials variables of their own, for which Ray would start new workers. Local ones inherit them."""
    return _replaced(class_cache, DEFAULT_ENV_VARS={}, ENV_VARS_TO_PROPAGATE=())


def init_on_loopback(folder: Path, **options: Any) -> None:
    ray.init(_node_ip_address="127.0.0.1", _temp_dir=str(folder), _system_config=SYSTEM_CONFIG, **options)


def shutdown(before_kill: Callable[[], object]) -> None:
    """`before_kill` runs once the driver has disconnected, and while Ray's processes can still be traced."""
    kill_all = Node.kill_all_processes

    def kill(node: Node, **how: bool) -> None:
        before_kill()
        kill_all(node, **how)

    with _replaced(Node, kill_all_processes=kill):
        ray.shutdown()


def scheduler_mode(scheduler: object) -> str | None:
    return getattr(scheduler, "_mode", None)


def hyperband_rungs(scheduler: object) -> int:
    """1 for any other scheduler."""
    return getattr(scheduler, "_s_max_1", 1)


def hyperopt_trials(searcher: Any) -> Any:
    return searcher._hpopt_trials


@contextmanager
def _replaced(owner: Any, **values: object) -> Iterator[None]:
    if missing := [name for name in values if not hasattr(owner, name)]:
        raise AssayError(
            f"Ray {ray.__version__} has no {owner.__name__}.{missing[0]}. Install a Ray that Assay allows."
        )
    earlier = {name: getattr(owner, name) for name in values}
    try:
        for name, value in values.items():
            setattr(owner, name, value)
        yield
    finally:
        for name, value in earlier.items():
            setattr(owner, name, value)
