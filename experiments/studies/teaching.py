"""Whether the costs that rollouts give each candidate help evolution; see docs/foresight.md.

The regret on recorded decisions stands in for KNN as the surrogate of `short`, and for the
simulator as its fitness. The rollouts follow the rules of an extended `best`, whose time is not
counted. Give the workdir of the study `foresight` to reuse those rules. The runs join that study's
results and tables.
"""

from collections.abc import Sequence

import jax
import numpy as np

import bertgp_jax
from bertgp_jax import Method
from bertgp_jax.backend.batching import rows
from bertgp_jax.runs.config.setup import resolve
from experiments.plugins.regret import Examples, imitation_task, regret_surrogate
from experiments.studies import foresight
from experiments.studies.common.options import Options
from experiments.studies.common.sweeps import complete, sweep_of
from experiments.studies.foresight import EXTENDED, FIRST_SEED

PARTS = ("teaching",)
SEEDS = range(FIRST_SEED, FIRST_SEED + 6)
SHOPS = 40
"""The number of training shops whose decisions are recorded."""
LONGEST_QUEUE = 6
"""Sequencing decisions with more candidates than this are left out."""


def _examples(terminals: Sequence[str], options: Options) -> list[Examples]:
    """Records the teacher's routing and sequencing decisions that have a choice, shuffled."""
    teacher = foresight.base_rules("extended", ["HH"], options)["HH"]
    shops, futures = (1, foresight.TINY_FUTURES) if options.tiny else (SHOPS, foresight.FUTURES)
    logs = foresight.decisions("HH", teacher, shops, futures, terminals)
    log, found = jax.tree.map(lambda *parts: np.concatenate(parts), *logs), []
    for place, width in ((1, 2), (0, LONGEST_QUEUE)):  # the log has sequencing first
        sizes = log.size[:, place]
        at = np.random.default_rng(0).permutation(np.flatnonzero((sizes > 1) & (sizes <= width)))
        own = rows(log, (at, place))
        regrets = own.costs[:, :width] - own.costs.min(axis=1, keepdims=True)
        found.append(Examples(own.terminals[..., :width].astype("f4"), regrets.astype("f4")))
    return found


def run(part: str, options: Options) -> None:
    """Evolves rules by their regret, one run at a time, and records their tests on HH."""
    shop = options.config("short", EXTENDED)
    terminals = resolve(shop).config.trees.terminals
    examples = _examples(terminals, options)
    surrogate = {"plugins": (regret_surrogate(examples),), "screening.surrogate": "regret"}
    fitness = {"plugins": (imitation_task(examples, terminals),), "scenario": "imitation"}
    methods = {
        "regret as the surrogate": Method("short", surrogate | EXTENDED),
        "regret as the fitness": Method("short", fitness),
    }
    recorded = []
    for each in complete(sweep_of(methods, (), SEEDS), part, options, workers=1):
        tested = bertgp_jax.evaluate(shop, *each.result.rules.values())
        on_shop = {"problem": "HH", "test_objective": tested.objectives[tested.objective]}
        recorded.append(each.row(part) | on_shop)
    options.results.replace(foresight.FILE, recorded, part=part)


table = foresight.table
