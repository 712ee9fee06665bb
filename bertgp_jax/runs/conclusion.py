"""From a run's last generation to its result: choosing, simplifying, testing and the files."""

import functools
from pathlib import Path
from typing import Any

import jax

from bertgp_jax.analysis import choice
from bertgp_jax.analysis.trials import Pair, texts
from bertgp_jax.evolution.breeding import learned
from bertgp_jax.formats.files import csv_text, write_atomically
from bertgp_jax.methods.ensembles import summed
from bertgp_jax.problems.scheduling import ROLES
from bertgp_jax.reports import plots
from bertgp_jax.runs import checkpoint, folder
from bertgp_jax.runs.engine import Bench, bench_for, simplifier_for
from bertgp_jax.runs.pressure import measure_named
from bertgp_jax.runs.progress import Run
from bertgp_jax.runs.result import Result

Ranked = list[tuple[float, Pair]]


def conclude(run: Run, selected_terminals: list[str]) -> Result:
    config, bench = run.setup.config, bench_for(run.setup)
    named_rules, before = dict(bench.named_rules().result()), bench.simulations
    ranked, simplifier = run.ranked(), simplifier_for(run.setup)
    members = _members(run, bench, ranked)
    front = _front(run, bench, ranked) if config.pareto.method != "none" else []
    if members:
        champion = _sum(members)
    elif front:
        champion = bench.read([front[-1][role] for role in ROLES])
    else:
        champion = _champion(run, bench, ranked)
    rules = texts(simplifier.one(champion))
    points = [(point["complexity"], point["test_objective"]) for point in front]
    reference = (config.pareto.reference, min(named_rules.values()))
    result = Result(
        routing=rules[0],
        sequencing=rules[1],
        scenario=config.scenario,
        objective=config.objective,
        test_objective=bench.tested([rules])[0],
        test_instances=config.test_instances,
        named_rules=named_rules,
        seed=config.seed,
        generations=len(run.history) - 1,
        out_of_time=run.out_of_time,
        simulations=run.simulations + bench.simulations - before,
        seconds=run.seconds,
        history=run.history,
        unsimplified=_by_role(champion) if config.simplify.methods else None,
        members=list(map(_by_role, members)),
        selected_terminals=selected_terminals,
        front=front,
        hypervolume=choice.hypervolume(points, reference) if front else None,
    )
    if run.path:
        _write_files(run.path, run, ranked, result)
    return result


def _by_role(pair: Pair) -> dict[str, str]:
    return dict(zip(ROLES, texts(pair), strict=True))


def _sum(members: list[Pair]) -> Pair:
    return summed([pair[0] for pair in members]), summed([pair[1] for pair in members])


def _champions(run: Run, bench: Bench) -> list[Pair]:
    return [bench.read([row[role] for role in ROLES]) for row in run.history]


def _champion(run: Run, bench: Bench, ranked: Ranked) -> Pair:
    """The last generation's best; or on validation instances, among it and all champions."""
    count = run.setup.config.validation_instances
    if not count:
        return ranked[0][1]
    return choice.champion(bench, [pair for _, pair in ranked] + _champions(run, bench), count)


def _members(run: Run, bench: Bench, ranked: Ranked) -> list[Pair]:
    """An ensemble's members, whose sum is the result; none for other methods."""
    setup, ensemble = run.setup, run.setup.config.ensemble
    if setup.cycle:
        champions = _champions(run, bench)
        return [champions[i : i + setup.cycle][-1] for i in range(0, len(champions), setup.cycle)]
    if ensemble.method == "coevolution":
        members = [_champion(run, bench, ranked)]
        for _ in range(ensemble.members - 1):
            members[:1] = zip(members[0][0].arguments, members[0][1].arguments, strict=True)
        return members
    if ensemble.method == "niches":
        distinct = run.distinct()[: ensemble.members]
        sums = [_sum(distinct[:n]) for n in range(1, len(distinct) + 1)]
        mean = functools.partial(bench.validate, count=setup.trial_instances)
        return distinct[: choice.growing_ensemble(mean, sums)]
    return []


def _front(run: Run, bench: Bench, ranked: Ranked) -> list[dict[str, Any]]:
    """The last generation's front on validation instances, the simplest first, and its tests."""
    setup, pairs = run.setup, list(dict.fromkeys(pair for _, pair in ranked))
    measure = jax.jit(measure_named(setup.config.complexity, setup.language))
    by_pair = dict(zip(run.pairs(), measure(run.state.population.genomes).tolist(), strict=True))
    values = bench.validate(pairs, setup.trial_instances).tolist()
    points = [(by_pair[pair], value) for pair, value in zip(pairs, values, strict=True)]
    front = choice.nondominated(points)
    tested = bench.tested([texts(pairs[i]) for i in front])
    return [
        {"point": number, "complexity": points[i][0], "validation_objective": points[i][1]}
        | {"test_objective": value, **_by_role(pairs[i])}
        for number, (i, value) in enumerate(zip(front, tested, strict=True), start=1)
    ]


def _write_files(path: Path, run: Run, ranked: Ranked, result: Result) -> None:
    config = run.setup.config
    population = [{"fitness": fitness} | _by_role(pair) for fitness, pair in ranked]
    write_atomically(path / folder.POPULATION, csv_text(population))
    params = learned(run.state.breeder, "encoder")
    if params is not None and result.generations:
        header = {"tokens": run.setup.space.primitives.names, **config.encoder.to_dict()}
        checkpoint.save(path / folder.ENCODER, {"params": params["params"]}, header)
    title = f"{config.scenario}, seed {config.seed}"
    write_atomically(path / folder.PLOT, plots.convergence(run.history, config.objective, title))
    if result.front:
        write_atomically(path / folder.FRONT, csv_text(result.front))
        points = {"front": [(p["complexity"], p["test_objective"]) for p in result.front]}
        plot = plots.trade_off(points, result.named_rules, config.complexity, config.objective)
        write_atomically(path / folder.FRONT_PLOT, plot)
    result.save(path)  # last, so that its presence means that the folder is complete
