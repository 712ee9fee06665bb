"""The page that explains a pair of rules to a planner."""

import dataclasses
import datetime as dt
from collections.abc import Mapping, Sequence
from typing import Any

from bertgp_jax.analysis.findings import Findings, Reason
from bertgp_jax.analysis.trials import nodes
from bertgp_jax.formats.schedules import shown
from bertgp_jax.formats.shops.shop import Shop
from bertgp_jax.jobshop.terminals import UNITS
from bertgp_jax.reports import attention as pictures
from bertgp_jax.reports import plots
from bertgp_jax.reports.html import Html, element, image, join, page, table
from bertgp_jax.reports.trees import tree_svg
from bertgp_jax.trees.expression import Expression, infix

_ROLES = ("Routing: which machine gets an operation", "Sequencing: what a machine runs next")
_LISTED = 12


@dataclasses.dataclass(frozen=True, kw_only=True)
class Context:
    """What the page shows beside the findings.

    Attributes:
        shops: Describes the test set, as in "2,000 test shops of HH".
        front: A Pareto run's (nodes, test objective) points.
        shop: The one that `gantt` draws and the `reasons` come from.
    """

    objective: str
    shops: str
    tolerance: float
    meanings: Mapping[str, str]
    named_rules: Mapping[str, float]
    front: Sequence[tuple[float, float]]
    attention: pictures.Attention | None
    shop: Shop
    gantt: Html
    reasons: Sequence[Reason]


def explanation_page(found: Findings, context: Context) -> str:
    sections = {
        "The rules": _rules(found, context),
        "How good they are": _results(found, context),
        "What they look at": _terminals(found, context),
        "Do the units agree?": _clashes(found),
        "Shorter rules, and what they cost": _trade_off(found, context),
        "What the encoder attended to": _attention(context.attention)
        if context.attention
        else None,
        "One schedule": _p(f"The rules at work on {context.shop.name}.") + context.gantt,
        "Why this one and not that one": _reasons(context),
    }
    body = join(element("h2", title) + part for title, part in sections.items() if part is not None)
    title = "Two scheduling rules, explained"
    return page(title, element("main", element("h1", title), body))


def _p(*content: str) -> Html:
    return element("p", *content)


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value + 0.0:.3g}"


def _formula(rule: Expression) -> str:
    return infix(rule).replace("*", "×").replace(" - ", " − ")


def _rules(found: Findings, context: Context) -> Html:
    parts = [
        _p("Each rule gives every candidate a score, and the lowest wins. Dividing by 0 gives 1.")
    ]
    if found.given.pair != found.simplified.pair:
        parts.append(
            _p(
                f"They were simplified from {nodes(found.given.pair)} to "
                f"{nodes(found.simplified.pair)} nodes, at a loss of at most "
                f"{context.tolerance:.1%} on validation shops. The rest of this page is about the "
                "simplified rules."
            )
        )

    def drawn(rule: Expression) -> Html:
        return element("code", _formula(rule), class_="formula") + tree_svg(rule)

    for title, before, after in zip(_ROLES, found.given.pair, found.simplified.pair, strict=True):
        parts += [element("h3", title), drawn(after)]
        if before != after:
            summary = element("summary", f"Before simplification: {before.size} nodes")
            parts.append(element("details", summary, drawn(before)))
    return join(parts)


def _results(found: Findings, context: Context) -> Html:
    own = {"these rules": found.simplified.test_objective}
    if found.given.pair != found.simplified.pair:
        own["these rules before simplification"] = found.given.test_objective
    ranked = sorted([*own.items(), *context.named_rules.items()], key=lambda entry: entry[1])
    rows = [[name, f"{value:,.2f}"] for name, value in ranked]
    return join(
        [
            _p(f"The mean over {context.shops}, beside the usual rules. Lower is better."),
            table(
                [["routing + sequencing", context.objective], *rows],
                [[*dict(ranked)].index("these rules")],
            ),
            element(
                "p",
                "CT routes to the machine that would finish first, ET to the quickest and EA to "
                "the first free. SPT runs the shortest operation (WSPT: for its weight), EDD the "
                "earliest due date, CR the least time left for its work, FIFO the longest waiting "
                "and MWKR the job with the most work left.",
                class_="hint",
            ),
        ]
    )


def _terminals(found: Findings, context: Context) -> Html:
    names = dict.fromkeys(name for role in found.contributions for name in role)
    order = sorted(names, key=lambda name: -max(role.get(name, 0) for role in found.contributions))
    rows = [
        [name, context.meanings[name]]
        + [_number(role[name]) if name in role else "not used" for role in found.contributions]
        for name in order
    ]
    text = (
        f"A figure is how much the {context.objective} rises on validation shops when that rule is "
        "blinded to the input, by setting it to 1. The larger it is, the more the input matters."
    )
    header = ["input", "meaning", "in routing", "in sequencing"]
    return _p(text) + table([header, *rows], left=2) if rows else _p("They look at nothing.")


def _unit(dimension: Sequence[float]) -> str:
    if any(power % 1 for power in dimension):
        return "a mixture"
    powers = zip(UNITS, dimension, strict=True)
    return " × ".join(u if p == 1 else f"{u}^{p:.2g}" for u, p in powers if p) or "a pure number"


def _clashes(found: Findings) -> Html:
    rows = [
        [role, element("code", _formula(clash.subtree)), _unit(clash.left), _unit(clash.right)]
        for role, own in zip(("routing", "sequencing"), found.clashes, strict=True)
        for clash in sorted(own, key=lambda clash: clash.subtree.size)[:_LISTED]
    ]
    if not rows:
        return _p("Yes: the rules add and compare only like with like.")
    every = [clash for own in found.clashes for clash in own]
    text = (
        f"Not everywhere. Unlike quantities are added or compared in {len(every)} "
        f"place{'s' * (len(every) > 1)} (dimension gap {sum(c.gap for c in every):.3g}), so "
        "the rules may decide differently if you change a unit, say from hours to minutes."
    )
    return _p(text) + table([["rule", "part", "joins", "with"], *rows], left=4)


def _trade_off(found: Findings, context: Context) -> Html:
    curves = {"pruned": [(float(nodes(pair)), value) for pair, value in found.steps]}
    curves |= {"front": list(context.front)} if context.front else {}
    plot = plots.trade_off(curves, context.named_rules, "nodes in both rules", context.objective)
    rows = [
        [*(element("code", _formula(rule)) for rule in pair), str(nodes(pair)), f"{value:,.2f}"]
        for pair, value in found.steps[:_LISTED]
    ]
    return join(
        [
            _p("Cutting the least useful parts, one after another, gives these pairs."),
            image(plot, "The test result against the number of nodes"),
            table([["routing", "sequencing", "nodes", context.objective], *rows], left=2),
        ]
    )


def _attention(attention: pictures.Attention) -> Html:
    text = (
        "The evolved rules, shaded by the attention that each node received from the run's last "
        "encoder. In our tests attention did not show which parts matter; the table of inputs does."
    )
    heads = image(pictures.plot_heads(attention), "Each head's attention")
    trees = image(pictures.plot_trees(attention), "Both trees, shaded by attention")
    return _p(text) + trees + element("details", element("summary", "Each head's map"), heads)


def _reasons(context: Context) -> Html:
    shop, parts = context.shop, []
    jobs = [
        job for job, steps in zip(shop.job_names, shop.operation_names, strict=True) for _ in steps
    ]
    for role, time, options, decisive in context.reasons:
        names = [
            f"job {jobs[o.operation]}" if role else f"machine {shop.machines[o.machine]}"
            for o in options
        ]
        moment: Any = shown(shop, time)
        when = (
            f"{moment:%Y-%m-%d %H:%M}" if isinstance(moment, dt.datetime) else f"time {time:,.10g}"
        )
        first, second = options[:2]
        if role:
            title = f"At {when}, machine {shop.machines[first.machine]} starts {names[0]}"
        else:
            title = f"At {when}, job {jobs[first.operation]} goes to {names[0]}"
        why = " and ".join(
            f"{name} ({context.meanings[name] or 'your own input'}), "
            f"{_number(first.terminals[name])} against {_number(second.terminals[name])}"
            for name in decisive
        )
        if first.score == second.score:
            why = f"It ties with {names[1]}, and {'was released' if role else 'is listed'} first."
        elif why:
            why = f"It beats {names[1]} because of {why}."
        else:
            why = f"It beats {names[1]} on several inputs together; no single one decides."
        rows = [
            [name, *map(_number, option.terminals.values()), f"{option.score + 0.0:,.6g}"]
            for name, option in zip(names, options, strict=True)
        ]
        header = ["candidate", *first.terminals, "score"]
        parts += [element("h3", title), _p(why), table([header, *rows], [0])]
    return join(parts) if parts else _p("This schedule never offers a choice.")
