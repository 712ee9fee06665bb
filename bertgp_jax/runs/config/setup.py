"""From a config to its task, its representation and the recipe that its methods make."""

import math
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from bertgp_jax.errors import InputError, looked_up, warn
from bertgp_jax.evolution.breeding import reproduction
from bertgp_jax.genomes.representation import Representation
from bertgp_jax.runs.config import registry
from bertgp_jax.runs.config.keys import all_keys
from bertgp_jax.runs.config.loading import checked, with_overrides
from bertgp_jax.runs.config.plugins import Operator, of_kind
from bertgp_jax.runs.config.recipe import NEEDS, Recipe, SearchMethod
from bertgp_jax.tasks.task import SIZE, Task


class Setup(NamedTuple):
    """A checked config with all its defaults filled in, and what it stands for."""

    config: ConfigDict
    task: Any
    recipe: Recipe
    methods: tuple[str, ...]  # the labels of those that were applied

    @property
    def revision(self) -> object:
        """Only setups of one revision share compiled programs.

        What a plug-in reads can change unseen between two calls, so each `resolve` of a config with
        plug-ins makes a new revision. Without any, it is None.
        """
        return self.recipe.revision

    @property
    def genome(self) -> Any:
        return self.recipe.genome

    @property
    def space(self) -> Any:
        return self.genome.space

    @property
    def scenario(self) -> Any:
        return self.task.scenario

    @property
    def trial_instances(self) -> int:
        """How many validation instances check a simplification, a terminal or a front."""
        usual = max(self.task.sizes.values(), default=self.task.test_instances // 10)
        return self.config.trial_instances or self.config.validation_instances or max(usual, 1)

    def changed(self, overrides: dict[str, Any], given: Any = None) -> "Setup":
        """The setup of the config with these new values, on `given` data or else on its own."""
        config = with_overrides(self.config, overrides)
        return resolve(config, self.task.given if given is None else given, self.revision)


def resolve(config: ConfigDict, given: Any = None, revision: object = None) -> Setup:
    """Checks the config, which stays as it is, and reads its files. Nothing is compiled.

    Args:
        config: From `get_config`.
        given: Data for the task, in place of files.
        revision: That of an earlier setup, if the plug-ins cannot have changed since.

    Raises:
        InputError: For an unknown key or name, an impossible setting, a bad file or rule.
    """
    config = checked(config)
    if config.elites >= config.population_size:
        raise InputError(
            f"config.elites ({config.elites}) must be less than config.population_size "
            f"({config.population_size})"
        )
    _lead_objectives(config)
    task = _task(config)
    task.given = given
    task.load(config)
    genomes = {each.name: each for each in registry.classes(Representation, config.plugins)}
    genome = genomes[config.genome].of(config)
    genome.load(task.vocabulary)
    recipe, methods = _with_methods(plain_recipe(config, task, genome))
    _check_rates(config.rates.to_dict(), recipe)
    labels = [*[f"genome={genome.name}"] * (not genome.default), *(each.label for each in methods)]
    if revision is None and config.plugins:
        revision = object()
    return Setup(config, task, recipe.replace(revision=revision), tuple(labels))


def plain_recipe(config: ConfigDict, task: Task, genome: Representation) -> Recipe:
    """What the methods start from."""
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
        sample=genome.sample,
        elites=config.elites,
        regrow=getattr(genome, "regrow", None),
        operators=usual | {"reproduction": reproduction} | own,
    )


def _lead_objectives(config: ConfigDict) -> None:
    """Of several objectives, `config.objective` chooses the champion; by default the first."""
    if not (several := config.objectives):
        return
    if len(several) < 2 or len(set(several)) < len(several):
        raise InputError("config.objectives takes two or more, each once; one is config.objective")
    config.objective = config.objective or next(name for name in several if name != SIZE)
    if config.objective not in several:
        raise InputError(f"config.objective ({config.objective}) is not among config.objectives")


def _task(config: ConfigDict) -> Task:
    kind = registry.task_class(config)
    theirs = {key for task in registry.classes(Task, config.plugins) for key in task.config_keys()}
    ours = {*kind.config_keys(), *(f"files.{name}" for name in kind.reads)}
    for key, field in all_keys(config.plugins).items():
        is_foreign = (key in theirs or key.startswith("files.")) and key not in ours
        if is_foreign and config[key] != field.default:
            raise InputError(f"config.{key} does not apply to the scenario {config.scenario}")
    return kind.of(config)


def _with_methods(recipe: Recipe) -> tuple[Recipe, list[SearchMethod]]:
    """Applies the methods that are on, each after those that provide what it needs."""
    config, applied = recipe.config, list[SearchMethod]()
    known = sorted(registry.classes(SearchMethod, config.plugins), key=lambda each: each.order)

    def apply(method: SearchMethod, recipe: Recipe, asker: str) -> Recipe:
        for need in method.needed():
            if need in recipe.offers or need in recipe.models or getattr(recipe, need, None):
                continue
            providers = (each.of(config) for each in known[::-1] if each.provides == need)
            provider = next((each for each in providers if each.is_on(recipe)), None)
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

    for method in (each.of(config) for each in known if not each.provides):
        if method.is_on(recipe):
            recipe = apply(method, recipe, method.label)
    for method in applied:
        for other in (each for each in applied if {each.name, each.key} & set(method.excludes)):
            raise InputError(f"choose either {method.label} or {other.label}; they do not combine")
    for each in (each for each in known if each.provides and each in config.plugins):
        if (method := each.of(config)).is_on(recipe) and each not in map(type, applied):
            warn(f"{method.label} has no effect, for no method that is on needs {each.provides}")
    return recipe, applied


def _culprits(recipe: Recipe, need: str, applied: list[SearchMethod]) -> list[str]:
    """A method can withdraw what the task or the genome offers."""
    if need in (*recipe.task.offers, *recipe.genome.offers):
        return [method.label for method in applied]
    return [f"scenario={recipe.config.scenario}", f"genome={recipe.config.genome}"]


def _check_rates(rates: dict[str, float], recipe: Recipe) -> None:
    usual = ("crossover", "mutation")  # a genome may lack them, at a rate of 0
    named = [name for name, rate in rates.items() if rate or name not in usual]
    looked_up("operator in config.rates:", named, recipe.operators)
    for name in of_kind(recipe.config.plugins, Operator).keys() - rates:
        raise InputError(f"the operator {name!r} needs a rate: set config.rates.{name}")
    if min(rates.values()) < 0 or not math.isclose(sum(rates.values()), 1, abs_tol=1e-6):
        listed = ", ".join(f"{name} {rate:g}" for name, rate in rates.items())
        raise InputError(
            f"config.rates must not be negative and must sum to 1, not {sum(rates.values()):g} "
            f"({listed})"
        )
