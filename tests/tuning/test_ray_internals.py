"""What Assay assumes of Ray's private names. After an upgrade of Ray, a failure here says which assumption broke."""

import inspect
import pickle
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import ray
from ray import tune
from ray._private import services
from ray._private.node import Node
from ray.tune.execution import class_cache
from ray.tune.schedulers import FIFOScheduler, HyperBandScheduler, MedianStoppingRule
from ray.tune.search.hyperopt import HyperOptSearch

import assay
from assay.core.errors import AssayError
from assay.tuning.runtime import ray_internals

USES = [
    *((Node, f"self.{service}(") for service in ray_internals.UNWANTED_SERVICES),
    (services, "ray_constants.ENABLE_RAY_CLUSTER"),
    (class_cache, "DEFAULT_ENV_VARS.copy()"),
    (class_cache, "in ENV_VARS_TO_PROPAGATE"),
    (ray.shutdown, ".kill_all_processes("),
    *((ray.init, f'"{keyword}"') for keyword in ("_node_ip_address", "_temp_dir", "_system_config")),
]


@pytest.mark.parametrize(("user", "use"), USES)
def test_ray_still_uses_what_is_replaced(user, use):
    assert use in inspect.getsource(user), f"Ray {ray.__version__} has changed. Adapt {ray_internals.__name__}."


def test_the_getters_read_what_ray_holds():
    assert ray_internals.scheduler_mode(MedianStoppingRule(metric="value", mode="min")) == "min"
    assert ray_internals.hyperband_rungs(HyperBandScheduler(max_t=8, reduction_factor=3)) == 3
    assert ray_internals.hyperband_rungs(FIFOScheduler()) == 1
    assert (
        ray_internals.hyperopt_trials(HyperOptSearch({"x": tune.uniform(0, 1)}, metric="value", mode="max")).trials
        == []
    )


def test_ray_is_as_it_was_afterwards():
    before = dict(vars(Node))
    with ray_internals.offline_nodes():
        assert all(vars(Node)[name] is not before[name] for name in ray_internals.UNWANTED_SERVICES)
    assert dict(vars(Node)) == before


def test_a_ray_whose_services_cannot_be_turned_off_is_refused(monkeypatch):
    monkeypatch.delattr(Node, "start_api_server")
    with pytest.raises(AssayError, match=r"has no Node\.start_api_server"), ray_internals.offline_nodes():
        pass


def test_no_other_module_imports_rays_private_ones_or_a_mock():
    private = re.compile(r"^\s*(from|import) (unittest|ray\.(_|tune\.execution))", re.MULTILINE)
    found = [path.name for path in Path(assay.__file__).parent.rglob("*.py") if private.search(path.read_text())]
    assert found == ["ray_internals.py"]


def test_the_function_that_released_sweeps_pickled_still_loads():
    """Each trial in Ray's experiment state names it, so `result_grid` fails without it."""
    name_of = pickle.loads(b"cassay.tuning.experiment\n_name_of\n.")
    assert name_of(SimpleNamespace(config={"trial": "trial_001"})) == "trial_001"
