"""How a run's cores, GPUs and memory are divided among its trials."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from assay.core.config.resources import ResourceOptions
from assay.core.errors import ConfigError
from assay.training.plan import TrainingPlan
from assay.tuning.options import TuningOptions


@dataclass(frozen=True, kw_only=True)
class TrialResources:
    workers: int
    """Trials that train at a time."""
    cpu: int
    """Of one trial, like `gpu`."""
    gpu: float
    gpus: int
    """In all."""
    embedded: bool = True
    """Whether Ray is started for this sweep."""

    @classmethod
    def of_machine(cls, plan: TrainingPlan, options: TuningOptions, trials: int) -> Self:
        gpus = plan.hardware.devices if plan.hardware.on_gpu else 0
        return cls.divide(options, plan.resource_options.threads, gpus, trials)

    @classmethod
    def of_cluster(cls, plan: TrainingPlan, options: TuningOptions, trials: int, offered: Mapping[str, float]) -> Self:
        """The driver's own machine doesn't count here: it may have no GPU."""
        limits, accelerator = plan.resource_options, plan.trainer_options.accelerator
        cpus = int(min(offered.get("CPU", 0), limits.cpu or math.inf))
        ruled_out = plan.use_gpu is False or limits.gpu == 0 or accelerator == "cpu"
        gpus = 0 if ruled_out else int(offered.get("GPU", 0))
        wanted = limits.gpu or int(plan.use_gpu or accelerator == "gpu")
        if wanted > gpus:
            why = "also rule them out" if ruled_out else f"the Ray cluster has {gpus}"
            raise ConfigError(
                f"use_gpu, resource_options.gpu or trainer_options.accelerator ask for {wanted} GPU(s), and {why}. "
                "Ask for fewer, or remove the key."
            )
        return replace(cls.divide(options, cpus, limits.gpu or gpus, trials), embedded=False)

    @classmethod
    def divide(cls, options: TuningOptions, cpus: int, gpus: int, trials: int) -> Self:
        """`cpus` and `gpus` are all that the sweep may use."""
        cpu, gpu = options.cpu_per_trial, options.gpu_per_trial
        if cpu > cpus:
            raise ConfigError(f"tuning.cpu_per_trial is {cpu}, and the sweep has {cpus} core(s) in all. Lower it.")
        if gpu and not gpus:
            raise ConfigError("tuning.gpu_per_trial asks for a GPU, and the sweep has none. Remove it.")
        workers = min(cpus // cpu, options.max_concurrent_trials or trials, trials)
        if gpu is None:
            gpu = math.floor(100 / math.ceil(workers / gpus)) / 100 if gpus else 0.0
        return cls(workers=min(workers, gpus * int(1 / gpu)) if gpu else workers, cpu=cpu, gpu=gpu, gpus=gpus)

    @property
    def request(self) -> dict[str, float]:
        """What a trial asks of Ray. An embedded one starts a worker for each CPU, so there a CPU stands for a trial."""
        return {"cpu": 1 if self.embedded else self.cpu, "gpu": self.gpu}

    def confine(self, plan: TrainingPlan) -> TrainingPlan:
        """The plan of one trial. On a cluster, memory is a limit for each trial, and defaults to its node's."""
        limits = plan.resource_options
        memory = limits.memory_bytes // self.workers if self.embedded else limits.memory
        one_trial = ResourceOptions(cpu=self.cpu, memory=memory)  # type: ignore[arg-type]
        return replace(plan, resource_options=one_trial, use_gpu=self.gpu > 0, gpu_share=self.gpu)
