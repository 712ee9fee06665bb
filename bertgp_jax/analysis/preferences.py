"""Whether a rule prefers less or more of each input, on the decisions that it really meets."""

import numpy as np

from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.surrogates.phenotypes import Decisions

STEP, MOSTLY = 0.25, 0.85
"""An input rises by `STEP` standard deviations. A direction needs `MOSTLY` of the moved scores."""


def preferences(primitives: Primitives, rule: Expression, seen: Decisions) -> dict[str, str]:
    """Labels each input that differs among candidates and moves their scores: less, more, mixed."""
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
            if rising >= MOSTLY:
                found[name] = "less"
            else:
                found[name] = "more" if 1 - rising >= MOSTLY else "mixed"
    return found
