"""Turns a finished search into its result: tests its rules, and writes its folder's last files."""

from pathlib import Path

from bertgp_jax.io.files import csv_text
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.reports import plots
from bertgp_jax.runs import front
from bertgp_jax.runs.run import Run
from bertgp_jax.runs.store import folder
from bertgp_jax.runs.store.result import Result


def finish(run: Run) -> Result:
    """Chooses and tests the run's rules, and saves the result if the run has a folder."""
    config, task, evaluator = run.setup.config, run.setup.task, run.evaluator
    named_rules, chosen = dict(evaluator.test_set.baselines.result()), run.choice()
    value, *values = evaluator.test([chosen.rules, *(rules for _, rules in chosen.front)])
    rows = front.tested(run, chosen, values)
    result = Result(
        rules=task.write(chosen.rules),
        scenario=config.scenario,
        objective=config.objective,
        test_objective=value,
        test_instances=config.test_instances,
        named_rules=named_rules,
        methods=list(run.methods),
        seed=config.seed,
        generations=len(run.history) - 1,
        out_of_time=run.out_of_time,
        stopped_early=run.stopped_early,
        simulations=run.simulations,
        seconds=run.clock.total,
        compile_seconds=run.clock.compiling,
        history=run.history,
        unsimplified=task.write(chosen.unsimplified) if chosen.unsimplified else None,
        members=list(map(task.write, chosen.members)),
        selected_terminals=list(run.selected_terminals),
        front=rows,
        objectives=list(config.objectives),
        hypervolume=front.volume(run, chosen, rows, named_rules),
        verdict=task.verdict(chosen.rules),
    )
    if run.path:
        _write_files(run.path, run, result)
    return result


def _write_files(path: Path, run: Run, result: Result) -> None:
    config, task = run.setup.config, run.setup.task
    population = [{"fitness": fitness} | task.write(rules) for fitness, rules in run.ranked()]
    write_atomically(path / folder.POPULATION, csv_text(population))
    title = f"{config.scenario}, seed {config.seed}"
    write_atomically(path / folder.PLOT, plots.convergence(run.history, config.objective, title))
    if result.front:
        write_atomically(path / folder.FRONT, csv_text(result.front))
        write_atomically(path / folder.FRONT_PLOT, front.plot(result, config.complexity))
    result.save(path)  # last, so that its presence means that the folder is complete
