"""The preset `short` on the five classic tasks, tested in Gymnasium; see docs/control.md.

    python -m experiments.control --workdir=runs/control

It resumes after any interruption. Each run is a whole command, on all cores. Its exported policy
then plays 500 episodes of Gymnasium's own environment.
"""

import argparse
import runpy
import subprocess
import sys
from pathlib import Path

import gymnasium

import bertgp_jax
from bertgp_jax.io.files import csv_text
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.reports.tables import markdown
from experiments.parts import RESULTS, recorded

TABLE, SEEDS, EPISODES = "control.csv", range(100, 102), 500
LATER_SEEDS = {"mountain_car": range(102, 105)}
"""Its budget was raised after the first seeds had been seen."""
TASKS = {
    "cartpole": "CartPole-v1",
    "mountain_car": "MountainCar-v0",
    "mountain_car_continuous": "MountainCarContinuous-v0",
    "acrobot": "Acrobot-v1",
    "pendulum": "Pendulum-v1",
}


def mean_return(name: str, policy: Path) -> float:
    environment, act, total = gymnasium.make(name), runpy.run_path(str(policy))["act"], 0.0
    for seed in range(EPISODES):
        (seen, _), over = environment.reset(seed=seed), False
        while not over:
            seen, reward, *ends, _ = environment.step(act(seen))
            over, total = any(ends), total + float(reward)
    return total / EPISODES


def measure(scenario: str, seed: int, path: Path) -> None:
    words = [f"--config=short:{scenario}", f"--config.seed={seed}", f"--workdir={path}", "--quiet"]
    for command in (["run", *words], ["export", f"--rules={path}", f"--out={path / 'policy.py'}"]):
        subprocess.run([sys.executable, "-m", "bertgp_jax", *command], check=True)
    result = bertgp_jax.Result.load(path)
    row = {"part": "short", "method": "short", "problem": scenario, "seed": seed}
    row |= {name: getattr(result, name) for name in ("nodes", "simulations", "test_objective")}
    row |= {"seconds": round(result.seconds, 1), "policy": result.rules["policy"]}
    row |= {"in_gymnasium": round(mean_return(TASKS[scenario], path / "policy.py"), 2)}
    others = [run for run in recorded(TABLE) if (run["problem"], run["seed"]) != (scenario, seed)]
    write_atomically(RESULTS / TABLE, csv_text([*others, row]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workdir", type=Path, default=Path("runs/control"))
    parser.add_argument("--only", nargs="*", choices=TASKS, default=TASKS, help="run just these")
    arguments = parser.parse_args()
    for scenario in arguments.only:
        for seed in LATER_SEEDS.get(scenario, SEEDS):
            measure(scenario, seed, arguments.workdir / f"{scenario}-{seed}")
    columns, runs = ("in_gymnasium", "nodes", "seconds"), recorded(TABLE)
    rows = [
        [name, *(", ".join(str(x[key]) for x in runs if x["problem"] == task) for key in columns)]
        for task, name in TASKS.items()
    ]
    print(markdown([["task", *columns], *rows]))


if __name__ == "__main__":
    main()
