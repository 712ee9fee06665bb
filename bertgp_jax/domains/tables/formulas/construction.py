"""Builds features for another model, as Cherrier et al. (2019) do with a dimensional grammar.

Theirs are judged by the model itself. Ours are found one at a time, each for what a linear fit to
those before it leaves, so they suit any model and differ from each other.
"""

from collections.abc import Collection

import numpy as np

from bertgp_jax.domains.tables.data.columns import Frame
from bertgp_jax.domains.tables.data.examples import Target, examples_of
from bertgp_jax.domains.tables.fit import FitSettings
from bertgp_jax.domains.tables.models.model import Model
from bertgp_jax.errors import InputError
from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.tree.dimensions import analysed, spelled
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.runs.runner import search

MAX_FEATURES = 100


def constructed(
    settings: FitSettings, frame: Frame, target: Target, nominal: Collection[str | int], count: int
) -> list[tuple[Model, str]]:
    """Evolves `count` features, and returns each with its dimension in words.

    For a target of classes, each search fits the class that the features so far fit worst.
    """
    if not isinstance(count, int | np.integer) or not 1 <= count <= MAX_FEATURES:
        raise InputError(f"n_components must lie in 1..{MAX_FEATURES}, not {count!r:.40}")
    examples, known, found = examples_of(frame, target, nominal), np.ones((frame.height, 1)), []
    wanted = (
        np.eye(len(target.classes))[target.values] if target.classes else target.values[:, None]
    )
    for _ in range(count):
        left = wanted - known @ np.linalg.lstsq(known, wanted)[0]
        rest = Target(left[:, left.var(axis=0).argmax()])
        setup = resolve(settings.config(), examples._replace(target=rest))
        (models, chosen, _), task = search(setup).details, setup.task
        # A constant is no feature, even where nothing else earns its nodes.
        formula = next((x for x in models[chosen:] if x.terminals), models[-1]).expressions[0]
        feature = Model(examples.schema, (_without_scaling(formula),))
        dimensions = [task.dimensions.get(name) for name in task.terminals]
        own, _ = analysed(task.all_primitives, dimensions, feature.expressions[0])
        found.append((feature, spelled(task.units, own or ())))
        values = feature.predict(frame)
        known = np.c_[known, (values - values.mean()) / (values.std() or 1)]
    return found


def _without_scaling(formula: Expression) -> Expression:
    """The formula without its outer factor and offset."""
    parts = [part for part in formula.arguments if part.terminals]
    return (
        _without_scaling(parts[0])
        if formula.head in ("+", "-", "*") and len(parts) == 1
        else formula
    )
