"""Makes a config's recipe: the plain one, and then the changes of each method that is on."""

import math

from ml_collections import ConfigDict

from bertgp_jax.errors import InputError, looked_up, warn
from bertgp_jax.evolution.breeding import reproduction
from bertgp_jax.genomes.representation import Representation
from bertgp_jax.runs.config import registry
from bertgp_jax.runs.config.loading import with_overrides
from bertgp_jax.runs.config.plugins import Operator, of_kind
from bertgp_jax.runs.config.recipe import NEEDS, Recipe, SearchMethod
from bertgp_jax.tasks.task import Task


def plain_recipe(config: ConfigDict, task: Task, genome: Representation) -> Recipe:
    """The recipe of plain GP, which the methods start from."""
    if config.rates.crossover is None:
        others = sum(rate for name, rate in config.rates.items() if name != "crossover")
        config = with_overrides(config, {"rates.crossover": max(round(1 - others, 12), 0.0)})
    space = getattr(genome, "space", genome)
    own = {name: each.make(space) for name, each in of_kind(config.plugins, Operator).items()}
    usual = {name: vary for name, vary in genome.operators().items() if name not in own}
    measures = {**genome.measures(), **task.measures}
    return Recipe(
        config=config,
        task=task,
        genome=genome,
        offers=frozenset((*task.offers, *genome.offers)),
        complexity=looked_up("config.complexity", [config.complexity], measures)[0],
        population_size=config.population_size,
        elites=config.elites,
        sample=genome.sample,
        regrow=getattr(genome, "regrow", None),
        operators=usual | {"reproduction": reproduction} | own,
        rates={name: rate for name, rate in config.rates.items() if rate},
    )


def with_methods(recipe: Recipe) -> tuple[Recipe, list[SearchMethod]]:
    """Applies the methods that are on, each after those that provide what it needs.

    Returns:
        The recipe, and the methods in the order in which they were applied.
    """
    plugins, applied = recipe.config.plugins, list[SearchMethod]()
    known = sorted(registry.classes(SearchMethod, plugins), key=lambda each: each.order)

    def apply(method: SearchMethod, recipe: Recipe, asker: str) -> Recipe:
        for need in method.needed():
            if need in recipe.offers or need in recipe.models or getattr(recipe, need, None):
                continue
            providers = [each.of(recipe.config) for each in known if each.provides == need]
            provider = next((each for each in providers[::-1] if each.is_on(recipe)), None)
            if provider is None:
                raise InputError(
                    f"{asker} needs {NEEDS.get(need, need)}, and there are none with "
                    + ", ".join(_culprits(recipe, need, applied))
                )
            recipe = apply(provider, recipe, asker)
        applied.append(method)
        changed = method.apply(recipe)
        if not isinstance(changed, Recipe):
            raise InputError(f"{method.label}: `apply` must return the recipe")
        return changed

    for kind in known:
        if not kind.provides and (method := kind.of(recipe.config)).is_on(recipe):
            recipe = apply(method, recipe, method.label)
    _check_exclusions(applied)
    for kind in known:
        is_unused = kind.provides and kind in plugins and kind not in map(type, applied)
        if is_unused and (method := kind.of(recipe.config)).is_on(recipe):
            warn(f"{method.label} has no effect, for no method that is on needs {kind.provides}")
    own_encoder = recipe.encoder_module, recipe.encoder_loss, recipe.encoder_optimiser
    if any(part is not None for part in own_encoder) and "encoder" not in recipe.models:
        raise InputError(
            "your encoder, loss or optimiser would not be used, for no method that is on trains an "
            "encoder; start from the preset bert_ssgp"
        )
    _check_rates(recipe)
    return recipe.with_settings(recipe.derived) if recipe.derived else recipe, applied


def _check_exclusions(applied: list[SearchMethod]) -> None:
    for method in applied:
        for other in applied:
            if other.name in method.excludes or other.key in method.excludes:
                raise InputError(
                    f"choose either {method.label} or {other.label}; they do not combine"
                )


def _culprits(recipe: Recipe, need: str, applied: list[SearchMethod]) -> list[str]:
    """The settings that a need may have failed on. A method can withdraw what a task offers."""
    if need in (*recipe.task.offers, *recipe.genome.offers):
        return [method.label for method in applied]
    return [f"scenario={recipe.config.scenario}", f"genome={recipe.config.genome}"]


def _check_rates(recipe: Recipe) -> None:
    rates = recipe.config.rates.to_dict()
    usual = ("crossover", "mutation")  # a genome may lack them, at a rate of 0
    named = [name for name, rate in rates.items() if rate or name not in usual]
    looked_up("operator in config.rates:", named, recipe.operators)
    if unrated := sorted(of_kind(recipe.config.plugins, Operator).keys() - rates):
        raise InputError(f"the operator {unrated[0]!r} needs a rate: set config.rates.{unrated[0]}")
    if min(rates.values()) < 0 or not math.isclose(sum(rates.values()), 1, abs_tol=1e-6):
        listed = ", ".join(f"{name} {rate:g}" for name, rate in rates.items())
        raise InputError(
            f"config.rates must not be negative and must sum to 1, not {sum(rates.values()):g} "
            f"({listed})"
        )
