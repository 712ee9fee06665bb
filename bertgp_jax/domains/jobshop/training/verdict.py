"""Judges the recommended rules on a history's held-out weeks. The judgement chooses nothing."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy  # its subpackages load when they are used

from bertgp_jax.domains.jobshop.model.history import RESAMPLES, first_held_out
from bertgp_jax.domains.jobshop.training.sources import HISTORY
from bertgp_jax.domains.jobshop.training.weeks import weeks_of
from bertgp_jax.errors import counted
from bertgp_jax.genomes.expression import Rules

BETTER, WORSE, UNCLEAR, SAME = "better", "worse", "too little data to tell", "same rules"
CONFIDENCE = 0.95
FEWEST_WEEKS = 4
"""A verdict needs this many weeks in which the two pairs' costs differ."""


class Comparison(NamedTuple):
    """The difference between two pairs' weekly costs.

    Attributes:
        outcome: `BETTER`, `WORSE` or `UNCLEAR`.
        difference: The mean by which the first pair costs more.
        margin: Half the width of its confidence interval; infinite with too few weeks.
    """

    outcome: str
    difference: float
    margin: float


def compare(own: np.ndarray, rival: np.ndarray) -> Comparison:
    """Compares two pairs' `[weeks]` costs by a paired t interval.

    A backlog lasts from one week into the next, so weeks are not independent. The interval is
    widened as for a first-order autoregression, by the differences' own correlation.

    >>> compare(np.array([7.0, 16, 8, 25]), np.array([10.0, 20, 12, 28])).outcome
    'better'
    >>> compare(np.array([7.0, 16, 8, 90]), np.array([10.0, 20, 12, 28])).outcome
    'too little data to tell'
    """
    differences = np.where(np.isclose(own, rival, rtol=1e-9, atol=0), 0, own - rival)
    count, mean = len(differences), float(differences.mean())
    if np.count_nonzero(differences) < FEWEST_WEEKS or not math.isfinite(mean):
        return Comparison(UNCLEAR, mean, math.inf)
    spread = differences - mean
    squares = float(spread @ spread)
    # Few weeks understate their correlation by about 1 / count, and tell it only roughly. So that
    # bias and one standard error are added.
    seen = spread[1:] @ spread[:-1] / (squares or 1)
    correlation = np.clip(seen + 1 / count + count**-0.5, 0, 0.9)
    variance = squares / (count - 1) / count * (1 + correlation) / (1 - correlation)
    margin = float(scipy.special.stdtrit(count - 1, (1 + CONFIDENCE) / 2) * math.sqrt(variance))
    outcome = UNCLEAR if abs(mean) <= margin else BETTER if mean < 0 else WORSE
    return Comparison(outcome, mean, margin)


def verdict_on(task: Any, rules: Rules) -> dict[str, Any]:
    """Compares rules with the hand-made pair that is best in validation, for result.json."""
    config, aim = task.config, (task.config.objective,)
    named = {name: task.read(texts) for name, texts in task.starting_pairs.items()}
    hand_made = [*task.baselines]
    count = config.validation_instances or RESAMPLES
    validated = task.measure([named[x] for x in hand_made], "validation", count, aim)
    rival = hand_made[int(validated[..., 0].mean(axis=1).argmin())]
    own, theirs = task.measure([rules, named[rival]], "test", config.test_instances, aim)[..., 0]
    outcome, difference, margin = compare(own, theirs)

    (shop,) = task.shops[HISTORY]
    weeks, unit = weeks_of(shop)
    cut = first_held_out(weeks)
    _, firsts, sizes = np.unique(weeks[cut:], return_index=True, return_counts=True)
    rows = zip(cut + firsts, sizes.tolist(), own.tolist(), theirs.tolist(), strict=False)
    scale = abs(float(theirs.mean()))
    is_bounded = scale > 0 and math.isfinite(margin)
    known = (x for x in (rival, *named) if rules in (named[x], task.as_start(named[x])))
    found = {
        "recommended": next(known, "evolved"),
        "rival": rival,
        "outcome": SAME if rules in (named[rival], task.as_start(named[rival])) else outcome,
        "change": difference / scale if scale else None,
        "margin": margin / scale if is_bounded else None,
        "weeks": [
            {"first_order": shop.job_names[first], "orders": size, "rules": a, "rival": b}
            for first, size, a, b in rows
        ],
    }
    return found | {"text": _in_words(found, counted(len(own), f"held-out {unit}"), unit)}


def _in_words(found: dict[str, Any], tested: str, unit: str) -> str:
    name, rival, outcome = (found[key] for key in ("recommended", "rival", "outcome"))
    choice = "the evolved rules" if name == "evolved" else f"{name}, which no evolved rules beat"
    lines = [f"Recommended, from the earlier {unit}s alone: {choice}. The folder holds them."]
    if outcome == SAME:
        return lines[0]
    against = f"{rival}, the best hand-made pair on the earlier {unit}s"
    if (change := found["change"]) is None:
        lines.append(f"On the {tested}, {against}, costs nothing.")
    else:
        amount = f"{abs(change):.0%} {'more' if change > 0 else 'less'}"
        if found["margin"] is not None:
            amount += f" (± {100 * found['margin']:.0f} points, at {CONFIDENCE:.0%} confidence)"
        lines.append(f"On the {tested} they cost {amount} than {against}.")
    advice = " If the shop has changed, train on its later orders." if outcome == WORSE else ""
    return "\n".join([*lines, f"Verdict: {outcome}.{advice}"])
