"""Which way each input pulls a rule, on the decisions that it really meets."""

import numpy as np

from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.surrogates.phenotypes import Decisions

STEP, MOSTLY = 0.25, 0.85
"""An input rises by this share of its spread. A way counts if it has this share of the effect."""


def preferences(primitives: Primitives, rule: Expression, seen: Decisions) -> dict[str, str]:
    """For each input that differs among candidates and moves their scores: less, more or mixed."""
    base, found = seen.values(primitives)(rule), {}
    for name in rule.terminals:
        values = seen.inputs[name]
        if not ((values != values[:, :1]) & seen.real).any():
            continue
        moved = seen._replace(inputs={**seen.inputs, name: values + STEP * values[seen.real].std()})
        with np.errstate(invalid="ignore"):
            signs = np.sign(np.nan_to_num(moved.values(primitives)(rule) - base))
        if signs.any():
            rising = (signs > 0).sum() / np.count_nonzero(signs)
            found[name] = (
                "less" if rising >= MOSTLY else "more" if 1 - rising >= MOSTLY else "mixed"
            )
    return found
