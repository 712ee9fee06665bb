"""The preset `short` on the five classic control tasks, tested in Gymnasium; see docs/control.md.

Each run has a fresh process and all the cores, and its seconds include compiling. Its exported
policy then plays 500 episodes of Gymnasium's own environment.
"""

import dataclasses
import runpy
import subprocess
import sys
from pathlib import Path

import gymnasium

from bertgp_jax.sweeps.plan import seeds_of
from experiments.studies.common.markdown import joined
from experiments.studies.common.options import Options
from experiments.studies.common.sweeps import complete, sweep_of

FILE = "control.csv"
ENVIRONMENTS = {
    "cartpole": "CartPole-v1",
    "mountain_car": "MountainCar-v0",
    "mountain_car_continuous": "MountainCarContinuous-v0",
    "acrobot": "Acrobot-v1",
    "pendulum": "Pendulum-v1",
}
"""Gymnasium's name for each scenario."""
PARTS = [*ENVIRONMENTS]
# The mountain car's budget was tuned on the first two seeds, so it is measured on later ones.
SWEEPS = {
    part: sweep_of(
        {"short": "short"}, [part], (102, 103, 104) if part == "mountain_car" else (100, 101)
    )
    for part in PARTS
}


def _exported(workdir: Path) -> Path:
    """Writes a run's policy as a Python file, with the command that a user would give."""
    policy = workdir / "policy.py"
    words = ["export", f"--rules={workdir}", f"--out={policy}"]
    subprocess.run([sys.executable, "-m", "bertgp_jax", *words], check=True)
    return policy


def _mean_return(name: str, policy: Path, episodes: int) -> float:
    environment, act, total = gymnasium.make(name), runpy.run_path(str(policy))["act"], 0.0
    for seed in range(episodes):
        (seen, _), over = environment.reset(seed=seed), False
        while not over:
            seen, reward, *ends, _ = environment.step(act(seen))
            over, total = any(ends), total + float(reward)
    return total / episodes


def run(part: str, options: Options) -> None:
    """Evolves one scenario's policies, a seed at a time, and records their mean returns."""
    seeds, episodes, rows = seeds_of(SWEEPS[part]), 2 if options.tiny else 500, []
    for seed in seeds[:1] if options.tiny else seeds:
        sweep = dataclasses.replace(SWEEPS[part], seeds=[seed])
        (found,) = complete(sweep, part, options, workers=1)
        played = _mean_return(ENVIRONMENTS[part], _exported(found.path), episodes)
        row = found.row("short") | {"problem": part, "seconds": round(found.result.seconds, 1)}
        rows.append(row | {"policy": found.result.policy, "in_gymnasium": round(played, 2)})
    options.results.replace(FILE, rows, problem=part)


def table(options: Options) -> str:
    """Gives each task's mean returns, sizes and seconds, with a figure for each seed."""
    columns, runs = ("in_gymnasium", "nodes", "seconds"), options.results.runs(FILE)
    lines = [["task", *columns]]
    for scenario, name in ENVIRONMENTS.items():
        if own := [run for run in runs if run["problem"] == scenario]:
            lines.append([name, *(", ".join(str(run[key]) for run in own) for key in columns)])
    return joined([lines])
