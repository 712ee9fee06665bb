"""The library's searches are pure functions, and need no config."""

import subprocess
import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import bertgp_jax as bertgp
from bertgp_jax import InputError, Population, Problem
from bertgp_jax.algorithms.step import breeder_of, fitted_model
from bertgp_jax.evolution.breeding import generation_key
from bertgp_jax.evolution.types import Model
from tests.golden import cases
from tests.toy import OUTSIDE, REGRESSION, SMALL, stages

KEY = jax.random.key(0)
FOUR = Population(jnp.arange(4.0), jnp.array([[3.0], [0.0], [jnp.inf], [1.0]]))


def evolved(search, key, generations):
    first, rest = jax.random.split(key)
    keys = jax.random.split(rest, generations)
    return jax.lax.scan(lambda state, key: search.step(key, state), search.init(first), keys)


def next_genomes(own, size):
    breeder = breeder_of(own)
    return breeder.propose(KEY, breeder.init(KEY, FOUR), FOUR, size)


def test_elites_come_first_and_unchanged():
    genomes, _, _ = next_genomes(stages(4, lambda key, a, b: a * 0 - 1, elites=2), 4)
    assert genomes.tolist() == [1, 3, -1, -1]


def test_an_operator_sees_the_model_that_was_fitted_to_this_generation():
    model = Model(lambda key, _: 0.0, lambda key, old, pop: (old + pop.genomes.sum(), {"seen": 4}))
    own = stages(2, lambda key, a, b, context: context.models["total"], models={"total": model})
    children, state, info = next_genomes(own, 2)
    assert (children.tolist(), fitted_model(state, "total"), info) == ([6, 6], 6, {"seen": 4})


def test_any_pytree_evolves_and_nan_scores_infinity():
    def evaluate(genomes, target):
        distance = jnp.abs(genomes["x"] - target)
        return jnp.where(genomes["x"] < 0, jnp.nan, distance)[:, None], genomes["x"] * 2

    def nudge(key, first, second):
        return {"x": first["x"] + jax.random.normal(key) / 2}

    own = stages(20, nudge, elites=1, sample=lambda key: {"x": jax.random.normal(key)})
    search = bertgp.search_of(Problem(lambda key, state: 5.0, evaluate), own)
    first, (last, info) = jax.jit(lambda: (search.init(KEY), evolved(search, KEY, 25)))()
    assert (jnp.isinf(first.population.fitness) == (first.population.genomes["x"] < 0)).all()
    assert info["best"][-1] == last.population.fitness.min() < 0.05
    assert (last.population.extras == last.population.genomes["x"] * 2).all()


def test_improved_genomes_are_scored_and_kept_and_a_given_problem_state_lasts():
    problem = Problem(
        lambda key, target: target,
        lambda genomes, target: (jnp.abs(genomes - target)[:, None], ()),
        improve=lambda genomes, target: (genomes + target) / 2,
    )
    search = bertgp.search_of(problem, stages(4, sample=lambda key: jnp.float32(0)))
    two_generations = jax.jit(lambda target: search.step(KEY, search.init(KEY, target))[0])
    for target in (8.0, -16.0):
        population = two_generations(target).population
        assert population.genomes.tolist() == [0.75 * target] * 4
        assert population.fitness.tolist() == [0.25 * abs(target)] * 4


def test_one_program_runs_many_seeds_at_many_rates():
    def run(mutation_rate, key):
        rates = {"mutation_rate": mutation_rate, "reproduction_rate": 1 - mutation_rate}
        return evolved(bertgp.knn_gp(REGRESSION, **rates, **SMALL), key, 30)

    sweep = jax.jit(jax.vmap(jax.vmap(run, (None, 0)), (0, None)))
    states, info = sweep(jnp.array([0.0, 0.9]), jax.random.split(KEY, 4))
    sizes = (states.population.genomes.tokens > 0).sum(axis=-1)
    assert sizes[0].max() <= 3 < sizes[1].max()  # copies alone never outgrow the first trees
    assert info["best"][1, :, -1].min() < 1e-5 < info["best"][0, :, -1].min()
    winner = jax.tree.map(lambda x: x[1, info["best"][1, :, -1].argmin()], states)
    (rule,) = bertgp.knn_gp(REGRESSION, **SMALL).rules(winner)
    assert "*" in rule and "+" in rule


def test_ask_and_tell_with_a_plain_python_simulator_are_the_step():
    points = [(1.0, 2.0), (3.0, 0.5), (2.0, 2.0)]
    inside = bertgp.gp(REGRESSION, **SMALL)
    fixed = inside.problem._replace(sample=lambda key, state: jnp.array(points).T)
    inside = bertgp.search_of(fixed, inside.stages)
    outside = bertgp.gp(OUTSIDE, **SMALL)

    def simulate(genomes):
        rules = (bertgp.as_function(rule, OUTSIDE) for (rule,) in outside.expressions(genomes))
        return [np.mean([abs(f(a=a, b=b) - (a * b + a)) for a, b in points]) for f in rules]

    state, same = jax.jit(outside.init)(KEY), jax.jit(inside.init)(KEY)
    assert np.isinf(state.population.fitness).all()
    state = outside.tell(state, state.population.genomes, simulate(state.population.genomes))
    np.testing.assert_allclose(state.population.fitness, same.population.fitness, rtol=1e-5)
    genomes, state, _ = jax.jit(outside.ask)(KEY, state._replace(population=same.population))
    state, (same, _) = (
        outside.tell(state, genomes, simulate(genomes)),
        jax.jit(inside.step)(KEY, same),
    )
    np.testing.assert_array_equal(genomes.tokens, same.population.genomes.tokens)
    np.testing.assert_allclose(state.population.fitness, same.population.fitness, rtol=1e-5)
    with pytest.raises(InputError, match="use `ask` and `tell`"):
        outside.step(KEY, state)
    with pytest.raises(InputError, match="needs 20 fitnesses"):
        outside.tell(state, genomes, [1.0])


class Bag(nn.Module):
    """Its parameters depend on the sequence's length, and it weighs each token."""

    @nn.compact
    def __call__(self, sequence):
        place = self.param("place", nn.initializers.zeros, sequence.tokens.shape)
        values = nn.Embed(16, 1)(sequence.tokens)[:, 0] + place
        return jnp.where(sequence.tokens > 0, values, 0).sum(), nn.softmax(values)


class Mute(nn.Module):
    @nn.compact
    def __call__(self, sequence):
        return nn.Embed(16, 1)(sequence.tokens).sum()


def test_any_module_loss_and_optimiser_train():
    def loss(scores, fitness):
        return ((scores - 3) ** 2).mean()

    frozen = {"params": {"place": True, "Embed_0": False}}
    optimiser = optax.chain(optax.adam(0.1), optax.masked(optax.set_to_zero(), frozen))
    search = bertgp.bert_ssgp(
        REGRESSION, encoder=Bag(), loss=loss, optimiser=optimiser, training_steps=100, **SMALL
    )
    state, info = jax.jit(lambda: evolved(search, KEY, 1))()
    params = state.breeder.models["encoder"]["params"]
    assert info["encoder_loss"][0] < 0.1 and not params["place"].any()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bertgp.gp(OUTSIDE, elites=50), "less than population_size"),
        (lambda: bertgp.gp(OUTSIDE, mutation_rate=0.99), "at most 1 in all"),
        (lambda: bertgp.gp(OUTSIDE, max_node=3), "did you mean 'max_nodes'"),
        (lambda: bertgp.gp(OUTSIDE, tournament_size=0), "1 or more, not 0"),
        (lambda: bertgp.knn_gp(OUTSIDE, neighbours=51), "neighbours must lie"),
        (lambda: bertgp.knn_gp(bertgp.outside_problem(["a"])), "needs a problem with `situations`"),
        (lambda: bertgp.bert_ssgp(REGRESSION, encoder=Mute(), **SMALL), "Mute must give"),
    ],
)
def test_a_search_that_cannot_work_says_why(make, message):
    with pytest.raises(InputError, match=message):
        jax.eval_shape(lambda: evolved(make(), KEY, 1))


@pytest.mark.slow
def test_the_library_gives_the_runners_recorded_result():
    small, recorded = cases.SMALL, cases.RECORDED["bert_ssgp"]["history"]
    shop = bertgp.jobshop.problem("HH", jobs=small["shop.jobs"], situations=5)
    encoder = bertgp.Encoder(len(shop.vocabulary.primitives.names), 30, width=8, feed_forward=8)
    search = bertgp.bert_ssgp(
        shop, encoder=encoder, training_steps=2, population_size=12, elites=4, max_nodes=15
    )
    state, step = jax.jit(search.init)(generation_key(0, 0)), jax.jit(search.step)
    for generation in range(1, len(recorded)):
        state, _ = step(generation_key(0, generation), state)
        assert [*search.rules(state)] == recorded[generation][:2]


@pytest.mark.slow
def test_the_library_imports_no_config_disk_or_application():
    program = (
        "import sys, jax, bertgp_jax as bertgp\n"
        "search = bertgp.bert_ssgp(bertgp.jobshop.problem('HH'), max_nodes=7, population_size=5)\n"
        "jax.eval_shape(lambda key: search.step(key, search.init(key)), jax.random.key(0))\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    application = "runs", "io", "methods", "cli", "backend.cache", "backend.programs"
    assert "bertgp_jax.algorithms.step" in loaded
    assert not {"ml_collections", *(f"bertgp_jax.{name}" for name in application)} & {*loaded}
