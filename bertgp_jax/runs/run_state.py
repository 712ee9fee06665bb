"""One seed's progress through the generations: its state, its metrics and its checkpoints."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.clock import Clock
from bertgp_jax.backend.programs import in_background
from bertgp_jax.errors import warn
from bertgp_jax.evolution.breeding import generation_key
from bertgp_jax.evolution.types import Info, State
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.io.files import csv_text
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.reports import plots
from bertgp_jax.runs.config.setup import Setup
from bertgp_jax.runs.engine import Engine, engine_for, evaluator_for
from bertgp_jax.runs.many_seeds import Generation, summary
from bertgp_jax.runs.store import checkpoint, folder, trail

Callback = Callable[[dict[str, Any]], object]
"""A user's function that receives each generation's row of metrics."""


@dataclasses.dataclass
class RunState:
    """The part of a `Run` that `evolve` advances. A checkpoint holds state, history and memory.

    Attributes:
        setup: The config, task and recipe. A `before` hook may replace it.
        path: The run's folder, or None to write nothing.
        show: Whether to show a progress bar.
        clock: Measures the seconds of work and of compiling.
        history: The rows of metrics.csv, one for each generation so far.
        memory: NumPy arrays by name, in which hooks keep what they must remember.
        selected_terminals: The terminals that feature selection kept.
        untimed: Seconds at the start that the time limit does not count.
        notes_champions: Whether the history has each generation's best rules, which takes time.
        test_to_prepare: Whether `while_idle` is still to start compiling the test.
        callback: Receives each new row of the history.
    """

    setup: Setup
    path: Path | None = None
    show: bool = False
    clock: Clock = dataclasses.field(default_factory=Clock)
    history: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    memory: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    selected_terminals: tuple[str, ...] = ()
    untimed: float = 0.0
    notes_champions: bool = True
    test_to_prepare: bool = False
    callback: Callback | None = None

    def __post_init__(self) -> None:
        self.evaluator, self.methods = evaluator_for(self.setup), self.setup.methods
        self._trail: list[trail.Row] = []

    @functools.cached_property
    def engine(self) -> Engine:
        """The compiled search, which runs with the same settings share."""
        return engine_for(self.setup)

    @property
    def seconds(self) -> float:
        """The seconds of work so far, without compiling."""
        return self.clock.working

    @property
    def simulations(self) -> int:
        """The simulations so far: the history's, and the evaluator's since its last row."""
        return (self.history[-1]["simulations"] if self.history else 0) + self.evaluator.simulations

    @property
    def out_of_time(self) -> bool:
        """Whether the time limit ends the run before its last generation."""
        config = self.setup.config
        if config.time_limit is None or not 0 < len(self.history) <= config.generations:
            return False
        time_up = self.setup.recipe.time_up
        return time_up(self) if time_up else self.has_used(1)

    def has_used(self, share: float) -> bool:
        """Whether the last generation ended after this share of the time limit, if any."""
        limit = self.setup.config.time_limit
        return limit is not None and self.history[-1]["seconds"] - self.untimed >= share * limit

    @property
    def stopped_early(self) -> bool:
        """Whether the recipe's `stop` hook ends the run."""
        stop = self.setup.recipe.stop
        return bool(stop and self.history and stop(self.history))

    def advance(self, state: State) -> None:
        """Takes a new state, and copies its `population` to the host."""
        self.state, self.population = state, jax.device_get(state.population)

    def sample_for_map(self) -> None:
        """Keeps a sample of the last generation, if the map of the search shows that one."""
        last = len(self.history) - 1
        if self.path and self.notes_champions and trail.next_stop(last) == last:
            sample = map(self._rules_of, trail.sampled(len(self.population.fitness)))
            self._trail += [{"generation": last} | self.setup.task.write(x) for x in sample]

    def resume(self) -> None:
        """Restores the run from its folder's checkpoint, if there is one."""
        if self.path and (source := self.path / folder.CHECKPOINT).exists():
            shapes = self.engine.shapes(generation_key(0, 0), self.setup.task.data)
            state, self.memory, progress = checkpoint.load_run(source, shapes, self.setup.task)
            self.advance(state)
            self.history, self.untimed = progress.history, progress.untimed
            self.clock = self.clock.carry(self.history[-1]["seconds"], progress.compile_seconds)
            self.evaluator.simulations, roles = 0, self.setup.task.roles
            self._trail = trail.read(self.path / folder.TRAIL, roles, len(self.history))

    def while_idle(self) -> None:
        """Starts compiling the test and importing the plots, once the search has compiled."""
        if self.test_to_prepare and len(self.history) > 1 and not self.setup.config.time_limit:
            self.test_to_prepare = False
            self.evaluator.test_set.baselines  # noqa: B018 (it starts their thread)
            if self.path:
                in_background(plots.load)

    def save(self) -> None:
        """Writes the metrics and the checkpoint, if the run has a folder."""
        if self.path:
            # The table first: a run that dies between the two writes repeats them both.
            write_atomically(self.path / folder.METRICS, csv_text(self.history))
            if self._trail:
                write_atomically(self.path / folder.TRAIL, csv_text(self._trail))
            state = self.state if self.setup.task.data is None else self.state._replace(problem=())
            header: dict[str, Any] = {"history": self.history, "untimed": self.untimed}
            header["compile_seconds"] = self.clock.compiling
            checkpoint.save(self.path / folder.CHECKPOINT, state, header, self.memory)

    def record(self, info: Info) -> None:
        """Adds the current generation's row of metrics.csv."""
        generation = summary(self.setup.genome.size, self.population, jax.device_get(info))
        self.add_row(generation, self.seconds)

    def add_row(self, generation: Generation, seconds: float) -> None:
        """Appends a generation's metrics to the history, and calls the callback."""
        task, fitness, nodes = self.setup.task, generation.fitness, np.asarray(generation.sizes)
        metrics = {name: value.item() for name, value in generation.info.items()}
        used = metrics.pop("simulations") if "simulations" in metrics else self._simulations_now()
        row = {
            "generation": len(self.history),
            "seconds": seconds,
            "simulations": self.simulations + int(used),
            "best": float(fitness.min()),
            "median": float(np.median(fitness)),
            "mean_nodes": float(nodes.mean()),
            "champion_nodes": int(nodes[fitness.argmin()]),
        }
        if self.notes_champions:
            row |= task.write(task.express(self.setup.genome, generation.champion))
        self.history.append(row | {name: x for name, x in metrics.items() if name not in row})
        self.evaluator.simulations = 0
        if self.callback:
            self.callback(dict(self.history[-1]))

    def _simulations_now(self) -> int:
        """Counts the simulations of the generation that has just been made."""
        usual = self.setup.recipe.simulations(len(self.population.fitness))
        if not self.engine.is_users or "instances" not in self.setup.task.offers:
            return usual
        first, later = self.engine.simulations(self.state, self.setup.task.data)
        count = later if self.history else first
        if not count and self.history:
            warn(
                f"the simulations of your algorithm cannot be counted, so {usual:,} a generation "
                'are reported; let its `step` give their number as info["simulations"]'
            )
        return count or usual

    def _rules_of(self, number: int) -> Rules:
        return self.setup.task.express(self.setup.genome, rows(self.population, number))
