"""What a container or a cluster's job may use, from files and variables that the test makes."""

import os

import pytest

from bertgp_jax import Sweep
from bertgp_jax.backend import machine, options
from bertgp_jax.sweeps.local import local_workers

V2, V1 = "0::/jobs/7\n", "4:cpu,cpuacct:/jobs/7\n3:memory:/jobs/7\n2:cpuset:/\n"


@pytest.fixture
def host(tmp_path, monkeypatch):
    """It has 64 cores and 500 GB."""
    monkeypatch.setattr(machine, "ROOT", tmp_path)
    monkeypatch.setattr(machine, "affinity", lambda: list(range(64)))
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("", (), {"total": 500 * 10**9}))
    for name in [name for name in os.environ if name.startswith(("SLURM_", options.DEVICES))]:
        monkeypatch.delenv(name)

    def set_up(groups, limits):
        for name, text in limits.items():
            if name.isupper():
                monkeypatch.setenv(name, text)
        files = {f"sys/fs/cgroup/{name}": x for name, x in limits.items() if not name.isupper()}
        for name, text in (files | {"proc/self/cgroup": groups}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return set_up


@pytest.mark.parametrize(
    ("groups", "limits", "workers"),
    [
        (V2, {"jobs/7/cpu.max": "max 100000\n", "memory.max": "max\n"}, 64),
        (V2, {"cpu.max": "200000 100000\n"}, 2),
        (V2, {"jobs/cpu.max": "250000 100000", "jobs/7/cpu.max": "800000 100000"}, 3),
        (V2, {"jobs/7/memory.max": "5000000000"}, 4),
        (V2, {"memory.max": "100"}, 1),
        (
            V1,
            {"cpu/jobs/7/cpu.cfs_quota_us": "400000", "cpu/jobs/7/cpu.cfs_period_us": "100000"},
            4,
        ),
        (V1, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
        (V1, {"memory/jobs/memory.limit_in_bytes": "2500000000"}, 2),
        ("", {"SLURM_CPUS_PER_TASK": "6", "SLURM_CPUS_ON_NODE": "12"}, 6),
        ("", {"SLURM_CPUS_ON_NODE": "8", "SLURM_MEM_PER_CPU": "600"}, 4),
        ("", {"SLURM_MEM_PER_NODE": "0", "JAX_NUM_CPU_DEVICES": "5"}, 5),
    ],
)
def test_a_sweep_starts_what_the_job_has_room_for(groups, limits, workers, host):
    host(groups, limits)
    assert len(local_workers(Sweep(methods={}, accelerator="cpu"), None)) == workers
