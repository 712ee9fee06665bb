"""Units of measurement on a table, after Keijzer and Babovic (1999). Pint reads them.

Only a unit's dimension counts, for a formula's constants can turn km/h into m/s.
"""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jax import Array

from bertgp_jax.domains.tables.data.unit_words import bases_of
from bertgp_jax.errors import InputError, questions
from bertgp_jax.evolution.types import Problem
from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.representation import MeasureFn, Vocabulary
from bertgp_jax.genomes.tree.dimensions import Dimension, analysed, spelled

GAP_PRICE = 0.05
"""The penalty for a dimension gap of 1, on a scale where a constant formula's loss is 1."""
MAX_CHARACTERS = 80
_TOWER = re.compile(r"(\^|\*\*)[^A-Za-z]*(\^|\*\*)|\d{4}")
_SIGNS = str.maketrans({"$": "dollar ", "€": "euro ", "£": "sterling ", "¥": "yen ", "−": "-"})


@questions()
def dimensions(
    units: Sequence[str | None], as_pint: bool = False
) -> tuple[tuple[str, ...], list[Dimension]]:
    """The base dimensions that occur, and each unit's exponents of them. None is a pure number."""
    each: list[dict[str, float]] = [{} for _ in units]
    for total, unit in zip(each, units, strict=True):
        for word, power in _words(unit or "").items():
            for base, own in bases_of(word, as_pint).items():
                total[base] = total.get(base, 0) + power * own
    return _exponents(each)


def can_give(inputs: Sequence[Dimension], result: Dimension) -> bool:
    """Whether a product of powers of the inputs has this dimension."""
    return bool(np.linalg.matrix_rank([*inputs, result]) == np.linalg.matrix_rank(inputs))


def factor_unit(primitives: Primitives, units: Sequence[str | None], formula: Expression) -> str:
    """The unit that a sound formula must be multiplied by, or nothing if it needs none.

    It is in the user's own words, unless the formula adds km to m or the like.

    Args:
        primitives: The formula's terminals and functions.
        units: Each terminal's unit, and then the target's.
        formula: A formula with no clash of dimensions.
    """

    def lacking(exponents: Sequence[Dimension]) -> list[float] | None:
        own, clashes = analysed(primitives, exponents[:-1], formula)
        return None if clashes else np.subtract(exponents[-1], own or exponents[-1]).tolist()

    with warnings.catch_warnings(action="ignore"):  # they were given when the units were read
        bases, exponents = dimensions(units)
    if not any(by_dimension := lacking(exponents) or ()):
        return ""
    words, exponents = _exponents([_words(unit or "") for unit in units])
    if (by_word := lacking(exponents)) is None:
        return spelled(bases, by_dimension)
    powers = [(word, power) for word, power in zip(words, by_word, strict=True) if power]
    above, below = (
        [word if sign * x == 1 else f"{word}^{sign * x:g}" for word, x in powers if sign * x > 0]
        for sign in (1, -1)
    )
    return "/".join(["*".join(above) or "1", *below])


def is_sound(vocabulary: Vocabulary, formula: Expression) -> bool:
    """Whether a formula has no clash of dimensions, and gives the dimension that is required."""
    own, clashes = analysed(vocabulary.primitives, vocabulary.dimensions, formula)
    return not clashes and (own is None or vocabulary.result in (None, own))


def priced(problem: Problem, gap: MeasureFn) -> Problem:
    """Adds a penalty for dimension gaps to a problem's losses.

    The problem's extras gain whether each formula is sound, since only sound ones reach the front.
    """

    def evaluate(genomes: Any, rows: Any) -> tuple[Array, Any]:
        (losses, extras), gaps = problem.evaluate(genomes, rows), gap(genomes)
        return losses + GAP_PRICE * gaps[:, None], (extras, gaps == 0)

    return problem._replace(evaluate=evaluate)


def _exponents(each: Sequence[Mapping[str, float]]) -> tuple[tuple[str, ...], list[Dimension]]:
    bases = tuple(sorted({base for own in each for base, x in own.items() if x})) or ("length",)
    return bases, [tuple(float(own.get(base, 0)) for base in bases) for own in each]


def _words(unit: str) -> dict[str, float]:
    """The unit's words, each with its power."""
    text = unit.translate(_SIGNS).strip()
    refusal = InputError(f"cannot read the unit {unit!r:.90}; write it like kg*m/s^2")
    if len(text) > MAX_CHARACTERS or _TOWER.search(text):
        raise refusal
    if text in ("", "1", "-"):
        return {}
    from pint.util import ParserHelper  # slow to load

    try:
        words: dict[str, Any] = dict(ParserHelper.from_string(text.replace("%", " percent ")))
    except Exception:  # its tokeniser and its arithmetic raise their own kinds
        raise refusal from None
    if not all(isinstance(x, int | float) and np.isfinite(x) for x in words.values()):
        raise refusal
    return words
