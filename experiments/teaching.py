"""Whether the rollouts' costs of each candidate help evolution; see docs/foresight.md.

    python -m experiments.teaching --workdir=runs/foresight

A pair's regret is what its choices cost beyond the best ones, on decisions that rollouts have
weighed. It stands in for KNN as the surrogate of `short`, and for the simulator as its fitness.
The teacher is the best that we have, an extended `best`, and its time is not counted.
"""

import argparse
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import bertgp_jax
from bertgp_jax.backend.batching import rows
from bertgp_jax.io.files import csv_text
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.surrogates.screening import scored_by
from experiments.foresight import EXTENDED, FIRST_SEED, TABLE, first_rules, tables, weighed
from experiments.parts import RESULTS, recorded

SHOPS, WIDTH, SEEDS = 40, 6, 6
SCREENED, BATCH = 500, 64
"""The decisions of each role that the surrogate uses, and that stand for one instance."""


def lessons(teacher: tuple[str, ...], terminals: tuple[str, ...]) -> list[Any]:
    """For routing and sequencing: `[decisions, terminals, W]` values, `[decisions, W]` regrets."""
    log = jax.tree.map(lambda *x: np.concatenate(x), *weighed("HH", teacher, SHOPS, terminals))
    found = []
    for place, width in ((1, 2), (0, WIDTH)):
        sizes = log.size[:, place]
        at = np.random.default_rng(0).permutation(np.flatnonzero((sizes > 1) & (sizes <= width)))
        own = rows(log, (at, place))
        regrets = own.costs[:, :width] - own.costs.min(axis=1, keepdims=True)
        found.append((own.terminals[..., :width].astype("f4"), regrets.astype("f4")))
    return found


def regret(scores: Any, regrets: Any) -> Any:
    scores = jnp.where(
        jnp.isfinite(regrets), jnp.nan_to_num(scores, nan=1e30, posinf=1e30), jnp.inf
    )
    return jnp.take_along_axis(regrets, scores.argmin(axis=1)[:, None], axis=1).mean()


def plugins(taught: list[Any], names: tuple[str, ...]) -> tuple[Any, Any]:
    class Regret(bertgp_jax.SearchMethod):
        name, key, order = "regret", "screening.surrogate", 65

        def apply(self, recipe: Any) -> Any:
            def of(genome: Any) -> Any:
                pairs = zip(
                    recipe.genome.assemble(genome), rows(taught, slice(SCREENED)), strict=True
                )
                return sum(
                    regret(recipe.genome.execute(rule, [*x.swapaxes(0, 1)]), costs)
                    for rule, (x, costs) in pairs
                )

            return recipe.replace(surrogate=scored_by(lambda genomes: jax.lax.map(of, genomes)))

    class Imitation(bertgp_jax.Simulation):
        name, roles, terminals = "imitation", ("routing", "sequencing"), dict.fromkeys(names, "")

        def sample(self, key: Any) -> Any:
            draws = (jax.random.randint(key, (BATCH,), 0, len(x)) for x, _ in taught)
            return [
                rows(jax.tree.map(jnp.array, x), at) for x, at in zip(taught, draws, strict=True)
            ]

        def cost(self, instance: Any, *rules: Any) -> Any:
            return sum(
                regret(rule(**dict(zip(names, x.swapaxes(0, 1), strict=True))), costs)
                for rule, (x, costs) in zip(rules, instance, strict=True)
            )

        def situations(self, key: Any) -> Any:
            first = (x[:20, :, :2].swapaxes(0, 1) for x, _ in taught)
            return [dict(zip(names, x, strict=True)) for x in first]

    return Regret, Imitation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workdir", type=Path, default=Path("runs/foresight"))
    workdir, plain = parser.parse_args().workdir, bertgp_jax.get_config("short", EXTENDED)
    names = resolve(plain).config.trees.terminals
    surrogate, task = plugins(lessons(first_rules(workdir, "extended")["HH"], names), names)
    methods: dict[str, dict[str, Any]] = {
        "regret as the surrogate": {"plugins": (surrogate,), "screening.surrogate": "regret"}
        | EXTENDED,
        "regret as the fitness": {"plugins": (task,), "scenario": "imitation"},
    }
    table = [run for run in recorded(TABLE) if run["part"] != "teaching"]
    for seed in range(FIRST_SEED, FIRST_SEED + SEEDS):
        for method, settings in methods.items():
            config = bertgp_jax.get_config("short", settings | {"seed": seed})
            found = bertgp_jax.run(
                config, workdir / "teaching" / f"{method} {seed}", progress=False
            )
            tested = bertgp_jax.evaluate(plain, *found.rules.values())
            facts = {"part": "teaching", "method": method, "problem": "HH", "seed": seed}
            facts |= {"nodes": found.nodes, "simulations": found.simulations}
            facts |= {"test_objective": tested.objectives[tested.objective]}
            table.append(facts | {"seconds": round(found.seconds - found.compile_seconds, 2)})
    write_atomically(RESULTS / TABLE, csv_text(table))
    print(tables())


if __name__ == "__main__":
    main()
