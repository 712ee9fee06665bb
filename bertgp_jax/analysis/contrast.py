"""Contrastive explanations (Miller, 2019): why a rule chose as it did, and what would change it."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from bertgp_jax.errors import InputError
from bertgp_jax.genomes import parsing
from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.maths import FORMULA_FUNCTIONS
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.values import evaluator
from bertgp_jax.surrogates.phenotypes import Decisions

STEPS = 500
"""The grid steps to each end of an input's range. A change within one step can be missed."""
EXACT_INPUTS, ORDERS = 12, 400
"""Shapley values are exact up to `EXACT_INPUTS` inputs, and beyond that sample `ORDERS` orders."""
Point = Mapping[str, float]


class Span(NamedTuple):
    """The values that an input may take."""

    low: float
    high: float
    whole: bool = False

    @classmethod
    def of(cls, values: np.ndarray) -> "Span":
        """The range of the finite values, and whether they are all whole numbers."""
        finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        return cls(float(finite.min()), float(finite.max()), not (finite % 1).any())


class Change(NamedTuple):
    """One input's nearest value that changes a decision. `effort` is the share of its range."""

    input: str
    whose: str  # its, the other's or their; or empty, where there are no candidates
    now: Any
    to: Any
    effort: float

    def __str__(self) -> str:
        now, to = (x if isinstance(x, str) else f"{x:.6g}" for x in (self.now, self.to))
        if not isinstance(self.now, str) and abs(self.now - self.to) > 0.02 * abs(self.now):
            now = f"{self.now:.0f}" if abs(self.now) >= 100 else f"{self.now:.3g}"
        return f"{self.whose} {self.input} were {to} instead of {now}".lstrip()


@dataclasses.dataclass(frozen=True)
class Contrast:
    """Why one candidate won, and what would change that.

    Attributes:
        changes: The changes of one input that alter the decision, the smallest first.
        shares: Each input's Shapley value: its part of the winner's lead.
    """

    changes: list[Change]
    shares: dict[str, float] = dataclasses.field(default_factory=dict)

    def __str__(self) -> str:
        sides = {"For it": 1, "Against it": -1}
        lines = [
            f"{side}: {', '.join(own)}."
            for side, sign in sides.items()
            if (own := [f"{k} ({_figure(abs(x))})" for k, x in self.shares.items() if sign * x > 0])
        ]
        turn = ", or if ".join(map(str, self.changes[:3]))
        return "\n".join(
            [*lines, f"It would turn if {turn}." if turn else "No one input turns it."]
        )


def contrast(
    rule: str, chosen: Point, other: Point, ranges: Mapping[str, tuple[float, float]] = {}
) -> Contrast:
    """Explains why a rule, whose lowest score wins, prefers one candidate to another.

    Args:
        rule: A formula or an s-expression.
        chosen: The winner's value of each terminal.
        other: The values of the candidate that you expected.
        ranges: How far each terminal may move. By default that is to ten times its size, and
            below 0 only if it is there already.
    """
    if set(chosen) != set(other) or not np.isfinite([*chosen.values(), *other.values()]).all():
        raise InputError("give both candidates a finite value of the same terminals")
    primitives = Primitives(tuple(chosen), tuple(FORMULA_FUNCTIONS.values()))
    expression, spans = parsing.read(primitives, rule), {}
    for name in chosen:
        pair = chosen[name], other[name]
        reach = 10 * max(*map(abs, pair), 1)
        spans[name] = Span(*ranges.get(name, (-reach if min(pair) < 0 else 0, reach)))
    own, theirs = (_scores(primitives, expression, x).item() for x in (chosen, other))
    if theirs < own:
        raise InputError(f"the rule prefers the other, which scores {theirs:g} against {own:g}")
    return between(primitives, expression, chosen, other, spans)


def between(
    primitives: Primitives, rule: Expression, chosen: Point, other: Point, spans: Mapping[str, Span]
) -> Contrast:
    """Contrasts two candidates under a parsed rule, with each input moving within its span.

    An input in which the two are equal changes for both, since it may belong to their machine.
    """
    changes = []
    for name in rule.terminals:
        sides = {"its": (True, False), "the other's": (False, True)}
        if chosen[name] == other[name]:
            sides = {"their": (True, True)}
        for whose, moves in sides.items():

            def turns(values: np.ndarray, name: str = name, moves: Any = moves) -> np.ndarray:
                pair = zip((chosen, other), moves, strict=True)
                own, theirs = (
                    _scores(primitives, rule, {**x, name: values} if m else x) for x, m in pair
                )
                return theirs < own

            now = (chosen if moves[0] else other)[name]
            changes += least_change(name, whose, now, spans[name], turns)
    differing = [name for name in rule.terminals if chosen[name] != other[name]]
    shares = _shapley(primitives, rule, chosen, other, differing)
    return Contrast(by_effort(changes), dict(sorted(shares.items(), key=lambda x: -abs(x[1]))))


def examples(primitives: Primitives, rule: Expression, seen: Decisions, count: int) -> list[Any]:
    """Explains up to `count` recorded decisions, evenly spaced.

    Returns:
        For each decision, the inputs of its winner and of any runner-up, and their `Contrast`.
    """
    inputs = {name: x for name, x in seen.inputs.items() if name in rule.terminals}
    spans = {name: Span.of(x[seen.real]) for name, x in inputs.items()}
    usable: Any = np.flatnonzero(seen.real.sum(axis=1) > (seen.action is None)) if inputs else []
    found: list[Any] = []
    for i in usable[:: -(-len(usable) // count) or 1]:
        own = {name: x[i, seen.real[i]] for name, x in inputs.items()}
        order = _scores(primitives, rule, own).argsort(kind="stable")[: 1 if seen.action else 2]
        points = [{name: float(x[k]) for name, x in own.items()} for k in order]
        if seen.action:
            found.append(
                (points, _action_contrast(primitives, rule, points[0], spans, seen.action))
            )
        else:
            found.append((points, between(primitives, rule, points[0], points[1], spans)))
    return found


def least_change(
    name: str, whose: str, now: float, span: Span, turns: Callable[[np.ndarray], np.ndarray]
) -> list[Change]:
    """Finds an input's nearest value at which `turns` holds, to about three digits of the move.

    Returns:
        A list of that one change, or an empty list if the span has no such value.
    """
    ends, grid = (min(span.low, now), max(span.high, now)), np.linspace(0, 1, STEPS + 1)[1:]
    values = np.concatenate([now + (end - now) * grid for end in ends])
    step = (ends[1] - ends[0]) / STEPS
    for _ in range(3):  # ever more finely, within the step that first turns it
        values = np.unique(values.round()) if span.whole else values
        if not (turned := turns(values)).any():
            return []
        best = values[turned][np.abs(values[turned] - now).argmin()]
        back = math.copysign(min(step, abs(best - now)), best - now)
        values, step = np.append(best - back * grid, best), step / STEPS
    digits = 2 - math.floor(math.log10(abs(best - now) or 1))
    outward = (math.ceil if best > now else math.floor)(best * 10.0**digits) / 10.0**digits
    to = float(f"{outward:.15g}") if turns(np.array([outward]))[0] else float(best)
    return [Change(name, whose, now, to, abs(to - now) / (ends[1] - ends[0] or 1))]


def by_effort(changes: list[Change]) -> list[Change]:
    """Sorts changes by their share of the input's range, the smallest first."""
    return sorted(changes, key=lambda change: change.effort)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def _action_contrast(
    primitives: Primitives, rule: Expression, point: Point, spans: Mapping[str, Span], action: Any
) -> Contrast:
    """The changes of one input that make a policy take another action, or another level of it."""
    taken, changes = action(_scores(primitives, rule, point)), []
    for name, now in point.items():

        def turns(values: np.ndarray, name: str = name) -> np.ndarray:
            return action(_scores(primitives, rule, {**point, name: values})) != taken

        changes += least_change(name, "", now, spans[name], turns)
    return Contrast(by_effort(changes))


def _scores(primitives: Primitives, rule: Expression, point: Mapping[str, Any]) -> np.ndarray:
    arrays = np.broadcast_arrays(*(np.atleast_1d(np.asarray(x, float)) for x in point.values()))
    scores = evaluator(primitives, dict(zip(point, arrays, strict=True)))(rule)
    return np.where(np.isnan(scores), np.inf, scores)


def _shapley(
    primitives: Primitives, rule: Expression, chosen: Point, other: Point, names: list[str]
) -> dict[str, float]:
    """Each input's mean effect, over the orders in which the winner could become the other."""
    count = len(names)
    if count <= EXACT_INPUTS:
        taken = (np.arange(2**count)[:, None] >> np.arange(count)) & 1 > 0
        befores = [taken[~taken[:, k]] for k in range(count)]
        weights = [[1 / (count * math.comb(count - 1, n)) for n in x.sum(axis=1)] for x in befores]
    else:
        places = np.random.default_rng(0).random((ORDERS, count))
        befores = [places < places[:, [k]] for k in range(count)]
        weights = [[1 / ORDERS] * ORDERS] * count

    def scores(swapped: np.ndarray) -> np.ndarray:
        mixed = {x: np.where(swapped[:, k], other[x], chosen[x]) for k, x in enumerate(names)}
        return _scores(primitives, rule, {**chosen, **mixed})

    with np.errstate(invalid="ignore"):
        effects = [scores(x | (np.arange(count) == k)) - scores(x) for k, x in enumerate(befores)]
    return {name: float(np.dot(w, x)) for name, w, x in zip(names, weights, effects, strict=True)}
