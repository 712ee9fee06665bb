"""Permutation importance, after Chen, Zhang and Xue (IEEE TEVC 21(5), 2017)."""

import numpy as np

from bertgp_jax.domains.tables.models.scores import held_out_split
from bertgp_jax.errors import InputError, warn
from bertgp_jax.methods.order import Order
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod
from bertgp_jax.runs.run import Run
from bertgp_jax.settings import setting

HELD_OUT = 0.3
_PLAIN = {"features.selection": "none"}


class Permutation(SearchMethod):
    """Selects features: an input stays if shuffling it raises a trial search's held-out error."""

    name, key, group, order = (
        "permutation",
        "features.selection",
        "features",
        Order.START_AND_FINISH,
    )
    needs = ("rows",)
    runs: int = setting(10, "the trial searches, each on its own split of the rows", 2, 1000)

    def apply(self, recipe: Recipe) -> Recipe:
        """Runs the trial searches before the main one."""
        return recipe.add(before=self._narrow)

    def _narrow(self, run: Run) -> None:
        task, examples = run.setup.task, run.setup.task.examples
        rng, count = np.random.default_rng(run.setup.config.seed), len(examples.inputs)
        rises = np.zeros((self.runs, len(task.terminals)))
        for number, seed in enumerate(rng.integers(2**32, size=self.runs).tolist()):
            train, rest = held_out_split(seed, count, HELD_OUT, examples.target.labels)
            if len(rest) < 2:
                raise InputError(f"{count} rows are too few to select features")
            setup = run.setup.changed(_PLAIN | {"seed": seed}, examples.rows(train))
            stage = run.stage(str(number + 1), setup)
            models, chosen, _ = stage.choice().details
            model, truth = models[chosen], examples.target.rows(rest)
            base = model.error_on(examples.inputs[rest], truth.values, truth.weights)
            for i in (int(name[1:]) for name in model.terminals):
                mixed = examples.inputs[rest]
                mixed[:, i] = rng.permutation(mixed[:, i])
                rises[number, i] = model.error_on(mixed, truth.values, truth.weights) - base
        found = scaled(rises)
        if not (important := found > 0).any():
            warn("no feature proved important, so the last search has them all")
        kept = examples.kept[important | ~important.any()]
        importances = dict(zip(task.terminals.values(), found.tolist(), strict=True))
        run.setup = run.setup.changed(_PLAIN, examples._replace(kept=kept, importances=importances))
        run.selected_terminals = tuple(task.terminals[f"x{i}"] for i in kept)
        run.untimed = run.seconds  # each search has the whole time limit


def scaled(rises: np.ndarray) -> np.ndarray:
    """Divides each input's mean rise in error by its standard error.

    Args:
        rises: `[runs, inputs]` The rises. One that is not finite counts as 0.
    """
    rises = np.where(np.isfinite(rises), rises, 0)
    rises = rises / np.maximum(np.abs(rises).max(axis=0), 1e-300)
    mean, error = rises.mean(axis=0), rises.std(axis=0, ddof=1) / len(rises) ** 0.5
    with np.errstate(all="ignore"):
        return np.where(mean == 0, 0.0, mean / error)
