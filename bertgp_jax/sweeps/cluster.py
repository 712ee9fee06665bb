"""Workers on a Ray cluster. All its nodes must see the sweep's folder at the same path."""

import contextlib
import functools
import logging
import os
import platform
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax

from bertgp_jax.errors import InputError
from bertgp_jax.io.progress import note
from bertgp_jax.sweeps.jobs import Job, WorkerDiedError, perform
from bertgp_jax.sweeps.plan import Sweep

try:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
except ImportError:
    raise InputError("--ray-address needs Ray: install this package's `ray` extra") from None


WAITING_SECONDS = 10
"""How long the sweep waits for an actor before it says so."""
SCALING_WORKERS = 64
"""The default number of workers on a cluster that has no suitable node yet."""


class _Remote:
    def __init__(self, on_cpu: bool) -> None:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        jax.config.update("jax_num_cpu_devices", 1)
        if on_cpu:
            jax.config.update("jax_platforms", "cpu")

    def lacking(self, paths: list[str]) -> tuple[str, list[str]]:
        return platform.node(), [path for path in paths if not os.path.exists(path)]

    def perform(self, job: Job) -> str | None:
        return perform(job)


class RayWorker:
    """A Ray actor that holds one run's resources. Its node must see all the `paths`."""

    def __init__(self, request: dict[str, float], paths: list[str], say: Callable[[], Any]) -> None:
        self._request, resources = request, dict(request)
        cpus, gpus = resources.pop("CPU"), resources.pop("GPU", 0)
        self._class = ray.remote(num_cpus=cpus, num_gpus=gpus, resources=resources)(_Remote)
        self.on_cpu, self._paths, self._say_waiting = len(request) == 1, paths, say
        self._actor: Any = None

    def perform(self, job: Job) -> str | None:
        """Runs a job in the actor, started if need be. Returns None, or the cause of a failure."""
        try:
            return ray.get((self._actor or self._start()).perform.remote(job))
        except ray.exceptions.RayError as error:
            self.close()
            raise WorkerDiedError(f"its worker died: {str(error).splitlines()[0]}") from None

    def close(self) -> None:
        """Kills the actor."""
        actor, self._actor = self._actor, None
        if actor is not None:
            ray.kill(actor)

    def _start(self) -> Any:
        """Starts the actor and checks its node, which may have joined since the sweep began."""
        self._actor = actor = self._class.remote(self.on_cpu)
        answer = actor.lacking.remote(self._paths)
        while not ray.wait([answer], timeout=WAITING_SECONDS)[0]:
            if any(ray.available_resources().get(r, 0) < n for r, n in self._request.items()):
                self._say_waiting()
        _refuse(*ray.get(answer))
        return actor


def resource_request(sweep: Sweep) -> dict[str, float]:
    """Returns the resources that Ray reserves for each run."""
    if sweep.accelerator in ("auto", "cpu"):
        return {"CPU": 1}
    return {"CPU": 1, sweep.accelerator.upper(): sweep.devices_per_run}


@contextlib.contextmanager
def ray_workers(
    sweep: Sweep, count: int | None, address: str, workdir: Path, files: Sequence[str]
) -> Iterator[list[RayWorker]]:
    """Connects to a Ray cluster, checks its shared disk, and yields the workers.

    Args:
        sweep: The sweep, for the resources that a run needs.
        count: How many workers to make. The default is as many as the cluster holds.
        address: The cluster's address.
        workdir: The sweep's folder, which every node must see.
        files: The config files, which every node must see too.
    """
    connects = not ray.is_initialized()
    if connects:
        try:
            ray.init(address=address, log_to_driver=False, logging_level=logging.WARNING)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"cannot reach Ray at {address}: {error}") from None
    try:
        request = resource_request(sweep)
        room = {
            node["NodeID"]: min(int(node["Resources"].get(r, 0) / n) for r, n in request.items())
            for node in ray.nodes()
            if node["Alive"]
        }
        check_shared_disk([node for node, runs in room.items() if runs], workdir, files)
        why = "is busy" if any(room.values()) else "has no such node yet, and may start one"
        say = functools.cache(lambda: note(f"waiting for {request}: the Ray cluster {why}"))
        paths = [str(workdir), *files]
        size = count or sum(room.values()) or SCALING_WORKERS
        yield [RayWorker(request, paths, say) for _ in range(size)]
    finally:
        if connects:
            ray.shutdown()


def check_shared_disk(nodes: Sequence[str], workdir: Path, files: Sequence[str]) -> None:
    """Refuses a cluster in which a node lacks this package, the folder or a config file."""
    token = workdir / f".shared-{uuid.uuid4().hex}"

    def lacking(paths: list[str]) -> tuple[str, list[str]]:
        import importlib.util

        missing = [] if importlib.util.find_spec("bertgp_jax") else ["the package bertgp_jax"]
        return platform.node(), missing + [path for path in paths if not os.path.exists(path)]

    token.touch()
    try:
        probe = ray.remote(num_cpus=0)(lacking)
        places = [NodeAffinitySchedulingStrategy(node, soft=False) for node in nodes]
        paths = [str(token), *files]
        answers = ray.get([probe.options(scheduling_strategy=at).remote(paths) for at in places])
    finally:
        token.unlink()
    for name, missing in answers:
        _refuse(name, [path.replace(str(token), str(workdir)) for path in missing])


def _refuse(node: str, missing: list[str]) -> None:
    if missing:
        raise InputError(
            f"Ray node {node} does not see {', '.join(missing)}. Every node needs the package, and "
            "a shared disk with the sweep's folder and config files at the same paths"
        )
