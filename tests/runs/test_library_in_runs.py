"""What the library offers reaches the runner: an own encoder, traced rates, and a callback."""

import jax
import optax
import pytest

import bertgp_jax
from bertgp_jax import InputError, Sweep
from bertgp_jax.runs.attention import champion_attention
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.sweeps.plan import cells_of
from tests.algorithms.test_search import Bag
from tests.own import packing


class OwnEncoder(bertgp_jax.SearchMethod):
    name = "own_encoder"
    rate: float = bertgp_jax.setting(0.01, "of learning", 0)

    def apply(self, recipe):
        return recipe.replace(
            encoder_module=Bag(),
            encoder_loss=lambda scores, fitness: 7 + 0 * scores.sum(),
            encoder_optimiser=optax.lion(self.rate),
        )


@pytest.mark.slow
def test_an_own_encoder_runs_calls_back_resumes_and_shows_its_attention(tmp_path):
    def run(generations):
        config = packing(OwnEncoder, guidance__utilisation=0.8, generations=generations)
        return bertgp_jax.run(config, tmp_path, progress=False, callback=seen.append)

    seen = []
    run(1)
    result = run(2)
    assert seen == result.history and seen[-1]["encoder_loss"] == 7
    found = champion_attention(tmp_path)
    assert len(found.labels) == len(found.scores) == seen[-1]["champion_nodes"]


def test_an_own_encoder_that_nothing_trains_is_refused():
    with pytest.raises(InputError, match="would not be used"):
        resolve(packing(OwnEncoder))


def test_crossover_takes_the_remainder_and_a_grid_of_rates_compiles_once():
    settings = {"population_size": 8, "elites": 1, "generations": 2, "trees.max_nodes": 7}
    settings |= {"test_instances": 2, "scenario": "cartpole"}
    plan = Sweep(methods={"gp": "gp"}, grid={"rates.mutation": [0.1, 0.9]}, settings=settings)
    first, second = (resolve(cell.config()) for cell in cells_of(plan))
    assert [x.config.rates.crossover for x in (first, second)] == [0.85, 0.05]
    rarely = bertgp_jax.run(first.config, progress=False)
    with jax.no_tracing(True):
        often = bertgp_jax.run(second.config, progress=False)
    assert [row["mean_nodes"] for row in rarely.history] != [x["mean_nodes"] for x in often.history]
