"""Which devices train, from the three places in a config that can say so."""

from dataclasses import dataclass

from assay.core.config.resources import ResourceOptions
from assay.core.errors import ConfigError
from assay.core.system.support import refuse_on_windows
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


def check_hardware(use_gpu: bool | None, resources: ResourceOptions, options: TrainerOptions) -> None:
    """Refuses settings that contradict each other, or ask for more than the machine has.

    It imports torch only where the answer depends on the machine's GPUs.
    """
    in_favour, against = _wishes(use_gpu, resources, options)
    if in_favour and against:
        raise ConfigError(f"{in_favour[0]} asks for a GPU, and {against[0]} rules one out. Remove one of them.")
    if resources.gpu and options.devices not in (None, resources.gpu):
        raise ConfigError(
            f"resource_options.gpu is {resources.gpu}, and trainer_options.devices is {options.devices}. "
            "Remove one of them."
        )
    devices = _devices(resources, options)
    if in_favour or (devices > 1 and not against and _gpus()):
        _require_gpus(devices, in_favour[0] if in_favour else "trainer_options.devices")
    if resources.cpu is not None and devices > resources.cpu:
        raise ConfigError(
            f"{devices} processes need a thread each, and resource_options.cpu is {resources.cpu}. "
            "Raise it, or lower trainer_options.devices."
        )
    if count_processes(resources, options) > 1:
        refuse_on_windows("Training in several processes")
    if options.strategy == "ddp" and count_processes(resources, options) == 1:
        raise ConfigError("trainer_options.strategy ddp needs several processes. Set trainer_options.devices too.")
    if options.precision == "16-mixed" and (against or not _gpus()):
        raise ConfigError("trainer_options.precision 16-mixed needs a GPU. On a CPU, use bf16-mixed.")


def choose_hardware(use_gpu: bool | None, resources: ResourceOptions, options: TrainerOptions) -> Hardware:
    check_hardware(use_gpu, resources, options)
    _, against = _wishes(use_gpu, resources, options)
    return Hardware(not against and _gpus() > 0, _devices(resources, options), options.num_nodes)


def count_processes(resources: ResourceOptions, options: TrainerOptions) -> int:
    return _devices(resources, options) * options.num_nodes


def _wishes(use_gpu: bool | None, resources: ResourceOptions, options: TrainerOptions) -> tuple[list[str], list[str]]:
    """The keys that ask for a GPU, and those that rule one out."""
    wishes = {
        "use_gpu": use_gpu,
        "resource_options.gpu": None if resources.gpu is None else resources.gpu > 0,
        "trainer_options.accelerator": None if options.accelerator == "auto" else options.accelerator == "gpu",
    }
    return [key for key, wish in wishes.items() if wish], [key for key, wish in wishes.items() if wish is False]


def _devices(resources: ResourceOptions, options: TrainerOptions) -> int:
    return options.devices or resources.gpu or 1


def _gpus() -> int:
    from assay.nets.gpus import usable_gpus

    return usable_gpus()


def _require_gpus(count: int, key: str) -> None:
    import torch

    if count > (present := _gpus()):
        unfit = " The machine has more: install a build of PyTorch that fits them and their driver."
        raise ConfigError(
            f"{key} asks for {count} GPU(s), and PyTorch {torch.__version__} finds {present}. "
            f"Ask for fewer, or remove it.{unfit if torch.cuda.device_count() > present else ''}"
        )
