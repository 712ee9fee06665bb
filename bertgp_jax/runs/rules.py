"""What can be done with a given pair of rules: measure it on held-out shops, or export it."""

import dataclasses
import math

import numpy as np
from ml_collections import ConfigDict

from bertgp_jax.backend import runtime
from bertgp_jax.errors import InputError, unknown
from bertgp_jax.formats.export import EXPORTS
from bertgp_jax.jobshop.streams import SPLITS
from bertgp_jax.problems.held_out import held_out
from bertgp_jax.runs.config import with_overrides
from bertgp_jax.runs.setup import language_of, resolve
from bertgp_jax.runs.validation import BOUNDS, validate


@dataclasses.dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Every objective's mean over the instances, and the standard error of that mean.

    `shops` has each one's name and objectives, where the instances are files.
    """

    scenario: str
    split: str
    instances: int
    objective: str
    objectives: dict[str, float]
    standard_errors: dict[str, float]
    shops: list[tuple[str, dict[str, float]]]


def evaluate(
    config: ConfigDict,
    routing: str,
    sequencing: str,
    *,
    instances: int | None = None,
    split: str = "test",
) -> Evaluation:
    """The objectives of two rules on the config's scenario or files, in float64.

    Args:
        config: Names the shops, and any plug-ins that the rules use.
        routing: A rule's name or its text, as is `sequencing`.
        instances: How many of the set's first instances to use; all by default.
        split: `test`, or `validation` for any choice that you make from the result.
    """
    setup = resolve(config)
    setup.check_rules(routing, sequencing)
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    low, high = map(int, BOUNDS["test_instances"])
    high = setup.scenario.sizes.get(split, high)
    if not high:
        raise InputError(f"there are no {split} files")
    usual = high if setup.shops and split != "test" else setup.config.test_instances
    count = usual if instances is None else instances
    if not low <= count <= high:
        raise InputError(f"instances must lie in {low}..{high:,}, not {count}")
    runtime.enable_cache()
    runtime.warn_if_late()
    measure = held_out(setup.scenario, setup.full_language, setup.objectives)
    (values,) = measure([(routing, sequencing)], split, count)
    errors = values.std(axis=0, ddof=1) / math.sqrt(count) if count > 1 else values[0] * math.nan

    def by_name(row: np.ndarray) -> dict[str, float]:
        return {each.name: v for each, v in zip(setup.objectives, row.tolist(), strict=True)}

    shops = zip(setup.shops.get(split, ()), values, strict=False)
    return Evaluation(
        scenario=setup.config.scenario,
        split=split,
        instances=count,
        objective=setup.objective.name,
        objectives=by_name(values.mean(axis=0)),
        standard_errors=by_name(errors),
        shops=[(shop.name, by_name(row)) for shop, row in shops],
    )


def export(
    routing: str, sequencing: str, format: str = "python", *, config: ConfigDict | None = None
) -> str:
    """Two rules as the text of a `python`, `sympy`, `latex`, `graphviz` or `json` file.

    `config` is needed only for its plug-ins, if the rules use any.
    """
    if format not in EXPORTS:
        raise unknown("export format", format, EXPORTS)
    config = with_overrides(config or ConfigDict(), {})
    validate(config)
    language = language_of(config)
    meanings = {terminal.name: terminal.meaning for terminal in language.terminals}
    return EXPORTS[format](language.read_pairs([(routing, sequencing)]), meanings)
