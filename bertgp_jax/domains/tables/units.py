"""Units of measurement on a table, after Keijzer and Babovic (1999). Pint reads them.

Only a unit's dimension counts, for a formula's constants can turn km/h into m/s.
"""

import functools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import Array

from bertgp_jax.errors import InputError, warn
from bertgp_jax.evolution.types import Problem
from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.representation import MeasureFn, Vocabulary
from bertgp_jax.genomes.tree.dimensions import Dimension, analysed

GAP_PRICE = 0.05
"""What a gap of 1 adds to a loss, which is 1 for a constant. It draws the search to sense."""
MAX_CHARACTERS = 80
_TOWER = re.compile(r"(\^|\*\*)[^A-Za-z]*(\^|\*\*)|\d{4}")
_SIGNS = str.maketrans({"$": "dollar ", "€": "euro ", "£": "sterling ", "¥": "yen ", "−": "-"})


def dimensions(units: Sequence[str | None]) -> tuple[tuple[str, ...], list[Dimension]]:
    """The base dimensions that occur, and each unit's exponents of them. None is a pure number."""
    each = [_dimension(unit or "") for unit in units]
    bases = tuple(sorted({base for own in each for base in own})) or ("length",)
    return bases, [tuple(float(own.get(base, 0)) for base in bases) for own in each]


def is_sound(vocabulary: Vocabulary, formula: Expression) -> bool:
    own, clashes = analysed(vocabulary.primitives, vocabulary.dimensions, formula)
    return not clashes and (own is None or vocabulary.result in (None, own))


def priced(problem: Problem, gap: MeasureFn) -> Problem:
    """Its extras gain whether each formula is sound. Only those reach the front."""

    def evaluate(genomes: Any, rows: Any) -> tuple[Array, Any]:
        (losses, extras), gaps = problem.evaluate(genomes, rows), gap(genomes)
        return losses + GAP_PRICE * gaps[:, None], (extras, gaps == 0)

    return problem._replace(evaluate=evaluate)


@functools.cache
def _registry() -> Any:
    import pint  # slow to load

    return pint.UnitRegistry()


def _dimension(unit: str) -> dict[str, float]:
    """A word that Pint does not know, such as EUR or items, is a dimension of its own."""
    text = unit.translate(_SIGNS).strip()
    refusal = InputError(f"cannot read the unit {unit!r:.90}; write it like kg*m/s^2")
    if len(text) > MAX_CHARACTERS or _TOWER.search(text):
        raise refusal
    if text in ("", "1", "-"):
        return {}
    from pint.util import ParserHelper

    try:
        words = ParserHelper.from_string(text.replace("%", " percent "))
    except Exception:  # its tokeniser and its arithmetic raise their own kinds
        raise refusal from None
    total: dict[str, float] = {}
    for word, power in words.items():
        if not isinstance(power, int | float) or not np.isfinite(power):
            raise refusal
        for base, own in _bases(word).items():
            total[base] = total.get(base, 0) + power * own
    return {base: power for base, power in total.items() if power}


def _bases(word: str) -> dict[str, float]:
    if _registry().parse_unit_name(word):
        return {base.strip("[]"): x for base, x in _registry().get_dimensionality(word).items()}
    if power := re.fullmatch(r"(\D+)(\d)", word):  # m2
        return {base: int(power[2]) * x for base, x in _bases(power[1]).items()}
    warn(f"{word!r} is no known unit, so it counts as a dimension of its own")
    return {word: 1}
