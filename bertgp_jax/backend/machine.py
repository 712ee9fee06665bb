"""The cores and memory that this process may use, which a container or a scheduler may limit."""

import hashlib
import math
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path

ROOT = Path("/")


def affinity() -> list[int]:
    """Lists the numbers of the cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def core_limits() -> dict[str, int]:
    """Returns the cores allowed by the affinity mask, cgroups and Slurm, where each sets a
    limit."""
    quotas = [
        *_cgroups("cpu", "cpu.max"),
        *_cgroups("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    limits = {
        "affinity": len(affinity()),
        "cgroup quota": min((math.ceil(time / period) for time, period in quotas), default=0),
        "Slurm": _variable("SLURM_CPUS_PER_TASK") or _variable("SLURM_CPUS_ON_NODE"),
    }
    return {name: count for name, count in limits.items() if count}


def cores() -> int:
    """Returns how many cores this process may use."""
    return min(core_limits().values())


def memory_limits() -> dict[str, int]:
    """Returns the bytes allowed by the machine, cgroups and Slurm, where each sets a limit."""
    import psutil

    groups = [*_cgroups("memory", "memory.max"), *_cgroups("memory", "memory.limit_in_bytes")]
    megabytes = _variable("SLURM_MEM_PER_NODE") or _variable("SLURM_MEM_PER_CPU") * cores()
    limits = {
        "the machine": psutil.virtual_memory().total,
        "cgroup limit": min((limit for (limit,) in groups if limit < 2**60), default=0),
        "Slurm": megabytes * 2**20,
    }
    return {name: count for name, count in limits.items() if count}


def memory() -> int:
    """Returns how many bytes of memory this process may use."""
    return min(memory_limits().values())


def processor() -> str:
    """Returns the CPU's model name."""
    return _cpu_field("model name") or platform.processor() or platform.machine()


def fingerprint() -> str:
    """Returns a digest of the CPU's model and features.

    Code compiled for one model can crash another, and machines often share a home folder.
    """
    features = _cpu_field("flags") or _cpu_field("Features") or platform.node()
    return hashlib.sha256(f"{processor()} {features}".encode()).hexdigest()[:16]


def _cgroups(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in these files, for this process's group and each above it that sets a limit."""
    for line in _text(ROOT / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                folder = ROOT / "sys/fs/cgroup" / (controllers and controller) / group
                words = " ".join(_text(folder / name) for name in files).split()
                if words and all(map(str.isdigit, words)):  # no limit is "max" or -1
                    yield [*map(int, words)]


def _variable(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0


def _cpu_field(name: str) -> str:
    match = re.search(rf"^{name}\s*: (.*)$", _text(ROOT / "proc/cpuinfo"), re.MULTILINE)
    return match.group(1) if match else ""


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
