"""Explains a run's rules, or any others, in one HTML page."""

import dataclasses
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from bertgp_jax.analysis.findings import findings, reasons
from bertgp_jax.analysis.simplify import METHODS
from bertgp_jax.analysis.trials import nodes, texts
from bertgp_jax.backend import runtime
from bertgp_jax.backend.batching import rows
from bertgp_jax.errors import InputError
from bertgp_jax.formats.files import write_atomically
from bertgp_jax.formats.shops.reading import read_shop
from bertgp_jax.formats.shops.shop import Options, Shop
from bertgp_jax.jobshop.instance import jobs_of
from bertgp_jax.problems.held_out import draw, exact_devices
from bertgp_jax.problems.scheduling import ROLES
from bertgp_jax.reports import gantt
from bertgp_jax.reports.explanation import Context, explanation_page
from bertgp_jax.runs import folder
from bertgp_jax.runs.attention import champion_attention
from bertgp_jax.runs.config import flatten, with_overrides
from bertgp_jax.runs.engine import bench_for, simplifier_for
from bertgp_jax.runs.result import Result
from bertgp_jax.runs.schedule import schedule_shop
from bertgp_jax.runs.setup import Setup, resolve
from bertgp_jax.runs.shops import FILES, HISTORY

MAX_NODES = 1024
"""Simplifying takes time in the square of the size."""
_SHOPS = {FILES: "test shops", HISTORY: "resamples of the history's last fifth"}
_DRAWN_JOBS = 600
"""A generated shop is drawn with at most this many of its first jobs."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Explanation:
    """The simplified rules with their test result, and the page that explains them.

    `contributions` is by role and terminal: the objective's rise when it is set to 1.
    """

    routing: str
    sequencing: str
    nodes: int
    nodes_before: int
    test_objective: float
    test_objective_before: float
    contributions: dict[str, dict[str, float]]
    dimension_gap: float
    html: str = dataclasses.field(repr=False)

    def save(self, path: str | Path) -> None:
        write_atomically(Path(path), self.html)


def explain(
    config: ConfigDict, routing: str, sequencing: str, *, workdir: str | Path | None = None
) -> Explanation:
    """Simplifies two rules, and measures what their parts do on the config's shops.

    Args:
        config: Names the shops and any plug-ins; `simplify` has the tolerance.
        routing: A rule's name or its text, as is `sequencing`.
        workdir: The run that they come from, for its attention and its front.
    """
    setup = resolve(config)
    setup.check_rules(routing, sequencing)
    if (
        sum(rule.size for rule in setup.full_language.read_pairs([(routing, sequencing)]))
        > MAX_NODES
    ):
        raise InputError(f"explain takes rules of at most {MAX_NODES:,} nodes together")
    if setup.shops and not setup.shops["train"] and not setup.shops["validation"]:
        raise InputError("simplifying needs shops other than the test's: give --validation too")
    runtime.enable_cache()
    runtime.warn_if_late()
    config, bench = setup.config, bench_for(setup)
    run = None if workdir is None else Result.load(workdir)
    pair = bench.read((routing, sequencing))
    named_rules = bench.named_rules().result()
    simplifier = simplifier_for(setup, METHODS)
    if run and run.unsimplified and (run.routing, run.sequencing) == texts(pair):
        # What the run did stands, so that the page explains the rules in its result.
        evolved = bench.read([run.unsimplified[role] for role in ROLES])
        found = findings(simplifier, evolved, config.test_instances, pair)
    else:
        found = findings(simplifier, pair, config.test_instances)
    short, shop = found.simplified.pair, _example_shop(setup)
    plan = schedule_shop(config, shop, *texts(short))
    has_encoder = workdir is not None and Path(workdir, folder.ENCODER).exists()
    front = (
        [(bench.read([p[r] for r in ROLES]), p["test_objective"]) for p in run.front] if run else []
    )
    kind = _SHOPS.get(config.scenario, f"test shops of {config.scenario}")
    context = Context(
        objective=config.objective.replace("_", " "),
        shops=f"{config.test_instances:,} {kind}",
        tolerance=config.simplify.tolerance,
        meanings={terminal.name: terminal.meaning for terminal in bench.language.terminals},
        named_rules=named_rules,
        front=[(nodes(each), value) for each, value in front],
        attention=champion_attention(workdir) if workdir and has_encoder else None,
        shop=shop,
        gantt=gantt.chart(shop, plan.placements, {late.job for late in plan.late_jobs}),
        reasons=reasons(bench.language, short, shop.jobs),
    )
    return Explanation(
        routing=str(short[0]),
        sequencing=str(short[1]),
        nodes=nodes(short),
        nodes_before=nodes(found.given.pair),
        test_objective=found.simplified.test_objective,
        test_objective_before=found.given.test_objective,
        contributions=dict(zip(ROLES, found.contributions, strict=True)),
        dimension_gap=sum(clash.gap for own in found.clashes for clash in own),
        html=explanation_page(found, context),
    )


def stored_config(workdir: str | Path, overrides: dict[str, Any]) -> ConfigDict:
    """The config of a finished run. A folder holds no code, so it must have had no plug-ins."""
    stored = flatten(folder.read_record(Path(workdir))["config"])
    if stored.get("plugins"):
        raise InputError(f"{workdir}: the run had plug-ins, so give its --config too")
    return with_overrides(ConfigDict(), stored | overrides)


def _example_shop(setup: Setup) -> Shop:
    """The first test file; a history as it happened; or the first generated test shop."""
    files = setup.config.files
    if setup.shops:
        return setup.shops["test"][0]
    if files.history:
        return read_shop(files.history, Options.among(files))
    with jax.enable_x64(True), jax.default_device(exact_devices()[0]):
        instance = jax.device_get(jax.jit(lambda n: draw(setup.scenario, "test", n))(np.arange(1)))
    jobs = jobs_of(rows(instance, 0))
    part = f"the first {_DRAWN_JOBS} jobs of " * (len(jobs) > _DRAWN_JOBS)
    jobs = jobs[:_DRAWN_JOBS]
    return Shop(
        name=f"{part}the first test shop",
        jobs=jobs,
        job_names=[str(j + 1) for j in range(len(jobs))],
        operation_names=[[str(o + 1) for o in range(len(job.operations))] for job in jobs],
        machines=[str(m + 1) for m in range(instance.machine_count)],
        has_due_dates=setup.scenario.due_dates,
    )
