"""What the page of a control policy adds: return against complexity, and a map of its actions."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax.backend import runtime
from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.programs import Program
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.genomes.tree import Trees
from bertgp_jax.genomes.tree.complexity import weighted
from bertgp_jax.genomes.values import evaluator
from bertgp_jax.reports import plots
from bertgp_jax.tasks.simulation import Rule

EPISODES, CELLS, MAPS = 12, 160, 6
_DOTS = 1500


def page_values(task: Any, rules: Rules) -> dict[str, Any]:
    """The values that the template of a control policy's page needs."""
    values = {"environment": task.environment, "policy_map": _policy_map(task, rules)}
    return values | {"remarks": task.remarks(rules), "returns": functools.partial(front, task)}


def front(
    task: Any, offers_by: Callable[[Callable[[Rules], int]], list[tuple[Rules, int]]]
) -> tuple[bytes, list[tuple[Rules, int, float]]]:
    """The plot and the rows of the policies that none beats in both complexity and validation.

    `offers_by(size)` chooses them. The test only gives their returns.
    """
    chosen = offers_by(lambda rules: sum(map(weighted, rules)))
    policies, count = [rules for rules, _ in chosen], task.config.test_instances
    points = []
    if policies:
        values = task.measure(policies, "test", count, task.objectives)
        returns = values[..., task.objectives.index("mean_return")].mean(axis=1).tolist()
        points = [(*offer, value) for offer, value in zip(chosen, returns, strict=True)]
    figure = plots.new_figure(8, 3.6)
    axes = figure.subplots()
    axes.plot(*np.reshape([row[1:] for row in points], (-1, 2)).T, "o-", drawstyle="steps-post")
    axes.set(xlabel="weighted complexity", ylabel="mean return in the test")
    axes.grid(alpha=0.3)
    return plots.png(figure), points


def _visited(task: Any, rules: Rules) -> np.ndarray:
    """`[states, F]` The observations of a few test episodes."""
    environment, trees = task.environment, Trees.for_rules(task.all_primitives, [rules])

    @Program
    def record(genomes: Any) -> tuple[Array, Array]:
        policy = [Rule(trees, each, False) for each in trees.assemble(rows(genomes, 0))]

        def step(carry: tuple[Any, Array], _: None) -> tuple[Any, tuple[Array, Array]]:
            state, over = carry
            seen = environment.observed(state)
            values = [rule(**dict(zip(task.terminals, seen, strict=True))) for rule in policy]
            state, _, ends = environment.step(state, environment.action(values))
            return (state, over | ends), (jnp.stack(seen), over)

        def episode(state: Any) -> tuple[Array, Array]:
            return lax.scan(step, (state, jnp.asarray(False)), length=environment.steps)[1]

        return lax.map(episode, task.numbered("test", jnp.arange(EPISODES))[0])

    with runtime.float64():
        seen, over = jax.device_get(record(trees.encode([rules])))
    return np.nan_to_num(seen[~over], posinf=0, neginf=0)


def _policy_map(task: Any, rules: Rules) -> bytes:
    """Plots the policy's action over pairs of its observations, with the rest at their medians."""
    from matplotlib import colormaps

    environment, names, seen = task.environment, [*task.terminals], _visited(task, rules)
    read = [i for i, name in enumerate(names) if any(name in rule.terminals for rule in rules)]
    shown = [*dict.fromkeys([*read, *range(len(names)), 0])][: max(len(read), 2)]
    pairs = [*itertools.combinations(shown, 2)] or [(0, 0)]
    parts = range(len(environment.bounds)) or [None]
    panels = [(part, *pair) for pair in pairs for part in parts][: max(MAPS, len(parts))]
    across = min(len(panels), 3)
    down = -(-len(panels) // across)
    size = (6.5, 3 * down + 1) if across == 1 else (1.4 + 3.1 * across, 3 * down)
    figure = plots.new_figure(*size)
    low, high = seen.min(axis=0), seen.max(axis=0)
    margin = np.where(high > low, 0.1 * (high - low), 0.5)
    lines, dots = np.linspace(low - margin, high + margin, CELLS).T, seen[:: len(seen) // _DOTS + 1]
    labels = [*map(plots.literal, environment.action_names)]
    for number, (part, x, y) in enumerate(panels, start=1):
        inputs = [np.full((CELLS, CELLS), middle) for middle in np.median(seen, axis=0)]
        inputs[y], inputs[x] = np.meshgrid(lines[y], lines[x], indexing="ij")
        values = evaluator(task.all_primitives, dict(zip(names, inputs, strict=True)))
        actions = environment.action([*map(values, rules)], np)
        axes = figure.add_subplot(down, across, number)
        if part is None:
            ends, colours = (-0.5, environment.actions - 0.5), environment.actions
        else:
            actions, ends, colours = actions[..., part], environment.bounds[part], 256
        look = {"cmap": colormaps["coolwarm"].resampled(colours), "vmin": ends[0], "vmax": ends[1]}
        mesh = axes.pcolormesh(lines[x], lines[y], actions, alpha=0.75, **look)
        axes.plot(dots[:, x], dots[:, y], ".", color="black", markersize=1.5)
        axes.set(xlabel=plots.literal(names[x]), ylabel=plots.literal(names[y]))
        if len(parts) > 1 or number % across == 0 or number == len(panels):
            bar = figure.colorbar(mesh)
            if part is None:
                bar.set_ticks(range(colours), labels=labels if len(labels) == colours else None)
                bar.set_label("action")
            else:
                bar.set_label(labels[part] if part < len(labels) else f"action {part}")
    return plots.png(figure)
