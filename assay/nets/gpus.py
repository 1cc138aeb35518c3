"""The GPUs that this build of torch can compute on."""

import itertools
import re

import torch


def usable_gpus() -> int:
    """How many, from the first on. `device_count` alone asks NVML, which also counts those that CUDA can't start."""
    if not torch.cuda.is_available():
        return 0
    try:
        torch.cuda.init()  # from here on the runtime does the counting. It takes no memory of a GPU yet.
    except RuntimeError:
        return 0
    return len(list(itertools.takewhile(_has_kernels, range(torch.cuda.device_count()))))


def _has_kernels(index: int) -> bool:
    """Code for `sm_86` runs on 8.6 to 8.9, and for `compute_86` on all later ones too. ROCm's names aren't judged."""
    found = torch.cuda.get_device_capability(index)
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return not built or any(
        (int(major), int(minor)) <= found and (kind == "compute" or int(major) == found[0])
        for kind, major, minor in built
    )
