"""The choices that depend on a GPU, with torch's answers about it made up."""

import threading
from dataclasses import replace

import pytest
import torch

from assay.core.config.resources import ResourceOptions
from assay.core.errors import AssayError, ConfigError
from assay.training.hardware import choose_hardware
from assay.training.loading import load_data
from assay.training.loop import monitor
from assay.training.options import TrainerOptions
from assay.training.runtime import training_runtime
from tests.training.plans import plan_for, pretend_gpus


def refuse_to_start():
    raise RuntimeError("The NVIDIA driver on your system is too old")


@pytest.mark.parametrize(
    "fault",
    [
        {"is_available": lambda: False},
        {"init": refuse_to_start},
        {"get_device_capability": lambda _: (7, 0)},
        {"get_device_capability": lambda _: (9, 0), "get_arch_list": lambda: ["sm_86", "sm_100", "compute_120"]},
    ],
)
def test_a_gpu_that_is_counted_and_cannot_compute_is_left_alone(monkeypatch, fault):
    pretend_gpus(monkeypatch, 1, **fault)
    assert not choose_hardware(None, ResourceOptions(), TrainerOptions()).on_gpu
    with pytest.raises(ConfigError, match=r"finds 0.*install a build of PyTorch that fits"):
        choose_hardware(True, ResourceOptions(), TrainerOptions())


@pytest.mark.parametrize(("capability", "built"), [((8, 9), "sm_86"), ((12, 1), "compute_90"), ((9, 4), "gfx942")])
def test_one_that_the_build_has_code_for_is_used(monkeypatch, capability, built):
    pretend_gpus(monkeypatch, 1, get_device_capability=lambda _: capability, get_arch_list=lambda: [built])
    assert choose_hardware(None, ResourceOptions(), TrainerOptions()).on_gpu


def test_a_small_gpu_gets_the_rows_in_chunks_however_large_the_host(discrete):
    data = load_data(plan_for(discrete))
    whole = data.resident()
    small = replace(data, gpu_bytes=int(whole.device_bytes * len(whole.states)))
    assert data.memory_share < 1 < small.memory_share
    part = small.resident()
    assert 2 * part.device_bytes * len(part.states) <= 0.55 * small.gpu_bytes
    assert sum(len(batch.reward) for batch in small.one_pass(64)) == len(whole)


def test_running_out_of_its_memory_names_the_remedy(discrete):
    with pytest.raises(AssayError, match="minibatch_size"), training_runtime(plan_for(discrete), torch.device("cpu")):
        raise torch.OutOfMemoryError


@pytest.mark.skipif(torch.cuda.is_available(), reason="NVML fails only without a driver.")
def test_the_monitor_outlives_nvmls_errors(monkeypatch):
    asked, utilization = threading.Semaphore(0), torch.cuda.utilization
    monkeypatch.setattr(monitor, "SAMPLE_SECONDS", 0.01)
    monkeypatch.setattr(torch.cuda, "utilization", lambda device: asked.release() or utilization(device))
    with monitor.ResourceMonitor(torch.device("cuda", 0)):
        assert asked.acquire(timeout=20) and asked.acquire(timeout=20)
