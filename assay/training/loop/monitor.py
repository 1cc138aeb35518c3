"""A background thread that samples what the process and its children use."""

import itertools
import statistics
import threading
import time
from contextlib import suppress
from typing import Self

import psutil
import torch

from assay.training.checkpoint import Row

SAMPLE_SECONDS = 1.0
SAMPLES_PER_SEARCH = 10
"""The search for children reads every process of the machine."""
MEGABYTE = 2**20


class ResourceMonitor:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._own = psutil.Process()
        self._children = self._own.children(recursive=True)
        self._memory_samples: list[int] = []
        self._gpu_samples: list[int] = []
        self._since = time.perf_counter()
        self._cpu_seconds = self._usage()[0]
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="assay-monitor", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def read(self) -> Row:
        """Mean use and peak memory since the last reading. 100 percent is one core."""
        now, (cpu_seconds, memory) = time.perf_counter(), self._usage()
        used = sum(seconds - self._cpu_seconds.get(pid, 0.0) for pid, seconds in cpu_seconds.items())
        figures = {
            "cpu_percent": 100 * used / (now - self._since),
            "memory_mb": max([memory, *self._memory_samples]) / MEGABYTE,
        }
        if self._device.type == "cuda":
            figures["gpu_memory_mb"] = torch.cuda.max_memory_allocated(self._device) / MEGABYTE
        if self._gpu_samples:
            figures["gpu_percent"] = statistics.fmean(self._gpu_samples)
        self._since, self._cpu_seconds, self._memory_samples, self._gpu_samples = now, cpu_seconds, [], []
        return figures

    def _watch(self) -> None:
        for sample in itertools.count(1):
            if self._done.wait(SAMPLE_SECONDS):
                return
            if sample % SAMPLES_PER_SEARCH == 0:
                self._children = self._own.children(recursive=True)
            self._memory_samples.append(self._usage()[1])
            if self._device.type == "cuda":
                with suppress(Exception):  # NVML's own errors among them: MIG and WSL have no such figure
                    self._gpu_samples.append(torch.cuda.utilization(self._device))

    def _usage(self) -> tuple[dict[int, float], int]:
        """CPU seconds by process, and resident bytes in all."""
        cpu_seconds, memory = {}, 0
        for process in (self._own, *self._children):
            with suppress(psutil.Error):  # a child may end at any time
                times = process.cpu_times()
                cpu_seconds[process.pid] = times.user + times.system
                memory += process.memory_info().rss
        return cpu_seconds, memory
