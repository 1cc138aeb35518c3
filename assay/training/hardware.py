"""Which devices train, from the three places in a config that can say so."""

from dataclasses import dataclass

import torch

from assay.core.config.resources import ResourceOptions
from assay.core.errors import ConfigError
from assay.training.options import TrainerOptions


@dataclass(frozen=True)
class Hardware:
    on_gpu: bool
    devices: int
    """On each node."""
    nodes: int

    @property
    def processes(self) -> int:
        return self.devices * self.nodes


def choose_hardware(use_gpu: bool | None, resources: ResourceOptions, options: TrainerOptions) -> Hardware:
    """Refuses settings that contradict each other, or ask for more than the machine has."""
    wishes = {
        "use_gpu": use_gpu,
        "resource_options.gpu": None if resources.gpu is None else resources.gpu > 0,
        "trainer_options.accelerator": None if options.accelerator == "auto" else options.accelerator == "gpu",
    }
    in_favour, against = ([key for key, wish in wishes.items() if wish is side] for side in (True, False))
    if in_favour and against:
        raise ConfigError(f"{in_favour[0]} asks for a GPU, and {against[0]} rules one out. Remove one of them.")
    if resources.gpu and options.devices not in (None, resources.gpu):
        raise ConfigError(
            f"resource_options.gpu is {resources.gpu}, and trainer_options.devices is {options.devices}. "
            "Remove one of them."
        )
    present = torch.cuda.device_count()
    on_gpu = bool(in_favour) or (present > 0 and not against)
    hardware = Hardware(on_gpu, options.devices or resources.gpu or 1, options.num_nodes)
    if on_gpu and hardware.devices > present:
        key = in_favour[0] if in_favour else "trainer_options.devices"
        raise ConfigError(
            f"{key} asks for {hardware.devices} GPU(s), and PyTorch {torch.__version__} finds {present}. "
            "Ask for fewer, or remove it."
        )
    if resources.cpu is not None and hardware.devices > resources.cpu:
        raise ConfigError(
            f"{hardware.devices} processes need a thread each, and resource_options.cpu is {resources.cpu}. "
            "Raise it, or lower trainer_options.devices."
        )
    if options.strategy == "ddp" and hardware.processes == 1:
        raise ConfigError("trainer_options.strategy ddp needs several processes. Set trainer_options.devices too.")
    if options.precision == "16-mixed" and not on_gpu:
        raise ConfigError("trainer_options.precision 16-mixed needs a GPU. On a CPU, use bf16-mixed.")
    return hardware
