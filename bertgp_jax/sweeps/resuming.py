"""Compares the runs that a sweep's folder holds with those that the sweep asks for."""

from pathlib import Path

from bertgp_jax.errors import InputError
from bertgp_jax.io.locks import locked
from bertgp_jax.runs.config.loading import with_overrides
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.runs.store import folder
from bertgp_jax.runs.store.result import Result
from bertgp_jax.runs.store.resuming import OnChange, differences, refuse, settle
from bertgp_jax.sweeps import store
from bertgp_jax.sweeps.plan import Cell


def as_begun(workdir: Path, cell: Cell) -> Cell:
    """Returns the cell without racing, if it leaves that open and its stored runs did not race."""
    kept = folder.kept_racing(cell.config(), sorted((workdir / cell.folder).glob("seed-*")))
    return cell._replace(overrides={**cell.overrides, **kept})


def finished_seeds(
    workdir: Path, cell: Cell, seeds: list[int], curve_every: int, on_change: OnChange, dry: bool
) -> set[int]:
    """Returns the seeds whose runs are complete and need not be redone.

    A report takes one mean over a cell, so every run in its folder must match the new ones, whether
    or not its seed is asked for. `on_change` handles a run that differs; if `dry`, no file changes.
    """
    setup, asked = resolve(cell.config()), {workdir / cell.path(seed): seed for seed in seeds}
    config, finished = setup.config, set()
    for path in sorted((workdir / cell.folder).glob("seed-*")):
        try:
            stored = folder.Record.load(path)
        except InputError:
            continue  # not begun; or damaged, which that run alone will report
        if folder.first_output(path) is None:
            continue
        seed = asked.get(path, stored.config.get("seed", 0))
        setup = setup._replace(config=with_overrides(config, {"seed": seed}))
        found = differences(stored, setup)
        refuse(path, found, on_change)
        if any(found) and not dry:
            with locked(path):
                settle(path, found, on_change, setup)
        if found.settings or (found.code and not on_change.accept_edits):
            continue
        if path not in asked and stored.config["generations"] != config.generations:
            raise InputError(
                f"{path} has {stored.config['generations']} generations, and this sweep "
                f"{config.generations}; to go further, include all the folder's seeds"
            )
        if path in asked and _is_complete(path, config.generations, curve_every):
            finished.add(asked[path])
    return finished


def _is_complete(path: Path, generations: int, curve_every: int) -> bool:
    try:
        result, curve = Result.load(path), store.read_curve(path)
    except InputError:
        return False
    wanted = store.curve_generations(result.generations, curve_every)
    return result.completes(generations) and all(each in curve for each in wanted)
