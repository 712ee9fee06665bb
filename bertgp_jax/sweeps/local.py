"""Workers on this machine: a process for each core or accelerator."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.connection import Connection
from typing import Any

import jax

from bertgp_jax.backend import machine, options
from bertgp_jax.errors import InputError
from bertgp_jax.sweeps.jobs import Job, WorkerDiedError, perform
from bertgp_jax.sweeps.plan import Sweep

WORKER_BYTES = 1_200_000_000
"""The memory that one worker takes, with room to spare."""
PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"
# A forked JAX process deadlocks.
_SPAWN = multiprocessing.get_context("spawn")


class LocalWorker:
    """A process on its own cores, which sees only its own accelerators."""

    def __init__(self, cores: list[int], count: int, variables: dict[str, str]) -> None:
        """Prepares a worker, whose process starts with its first job.

        Args:
            cores: The cores that the process may run on.
            count: How many of them it keeps busy.
            variables: The environment variables that choose its accelerators.
        """
        self._arguments, self.on_cpu = (cores, count, variables), "JAX_PLATFORMS" in variables
        self._running: tuple[Any, Connection] | None = None
        self._closed = False
        self._starting = threading.Lock()

    def perform(self, job: Job) -> str | None:
        """Runs a job in the process, started if need be. Returns None, or the cause of a
        failure."""
        with self._starting:
            if self._closed:
                raise WorkerDiedError("the sweep was stopped")
            if self._running is None:
                ours, theirs = _SPAWN.Pipe()
                started = _SPAWN.Process(
                    target=_serve, args=(theirs, *self._arguments), daemon=True
                )
                started.start()
                theirs.close()
                self._running = (started, ours)
            process, pipe = self._running
        try:
            pipe.send(job)
            return pipe.recv()
        except (EOFError, OSError):
            process.join()
            self._running = None
            raise WorkerDiedError(f"its worker died with exit code {process.exitcode}") from None

    def close(self) -> None:
        """Kills the process, and refuses further jobs."""
        with self._starting:
            self._closed, running = True, self._running
        if running:
            running[0].kill()
            running[0].join()


def local_workers(sweep: Sweep, count: int | None) -> list[LocalWorker]:
    """Makes `count` workers; by default as many as the cores or accelerators, and memory, allow."""
    cores, (kind, devices) = machine.affinity(), ("cpu", 0)
    allowed = min(machine.cores(), options.asked_cores() or len(cores))
    room = max(machine.memory() // WORKER_BYTES, 1)
    if sweep.accelerator != "cpu":
        # Asked in another process, because a process that asks holds on to the devices.
        with ProcessPoolExecutor(1, _SPAWN) as pool:
            kind, devices = pool.submit(_accelerators).result()
        if sweep.accelerator not in ("auto", kind):
            raise InputError(f"the sweep asks for a {sweep.accelerator}, but JAX finds none here")
    if kind == "cpu":
        shares = [{"JAX_PLATFORMS": "cpu"}] * (count or min(allowed, room))
    else:
        shares = device_variables(kind, devices, sweep.devices_per_run)[: count or room]
    each, n = max(allowed // len(shares), 1), len(shares)
    return [LocalWorker(cores[i % len(cores) :: n], each, share) for i, share in enumerate(shares)]


def device_variables(kind: str, devices: int, per_run: float) -> list[dict[str, str]]:
    """Returns, for each worker, the environment variables that show it its own accelerators.

    Args:
        kind: `gpu` or `tpu`.
        devices: How many this machine has.
        per_run: How many a run takes. A fraction lets workers share a GPU.
    """
    if per_run > devices or (kind == "tpu" and per_run != 1):
        raise InputError(
            f"devices_per_run is {per_run:g}, but there are {devices} {kind} devices here, "
            "and a local run takes exactly one TPU chip"
        )
    if kind == "tpu":
        alone = {"TPU_CHIPS_PER_PROCESS_BOUNDS": "1,1,1", "TPU_PROCESS_BOUNDS": "1,1,1"}
        return [alone | {"TPU_VISIBLE_CHIPS": str(chip)} for chip in range(devices)]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",") if visible else list(map(str, range(devices)))
    size, sharers = max(int(per_run), 1), max(int(1 / per_run), 1)
    groups = [",".join(names[i : i + size]) for i in range(0, devices - size + 1, size)]
    memory = {PREALLOCATE: os.environ.get(PREALLOCATE, "false")}  # so that workers can share one
    return [{"CUDA_VISIBLE_DEVICES": group} | memory for group in groups * sharers]


def _accelerators() -> tuple[str, int]:
    chips = {tuple(getattr(device, "coords", [device.id])) for device in jax.local_devices()}
    return jax.default_backend(), len(chips)


def _serve(pipe: Connection, cores: list[int], count: int, variables: dict[str, str]) -> None:
    """Runs a worker's process. JAX is imported by now, but has not started a back end."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver ends its workers itself
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.environ.update(variables)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, cores)
    jax.config.update("jax_num_cpu_devices", count)
    if "JAX_PLATFORMS" in variables:
        jax.config.update("jax_platforms", variables["JAX_PLATFORMS"])
    os.dup2(2, 1)  # the driver's standard output is for its own result
    while True:
        try:
            job = pipe.recv()
        except EOFError:
            return
        pipe.send(perform(job))


def _exit_with_parent() -> None:
    """Ends this worker when the driver dies, or it would hold its run's lock against the next."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
