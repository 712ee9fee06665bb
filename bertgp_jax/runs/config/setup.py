"""From a config to its task, its representation and the recipe that its methods make."""

from typing import Any, NamedTuple

from ml_collections import ConfigDict

from bertgp_jax.errors import InputError
from bertgp_jax.genomes.representation import Representation
from bertgp_jax.runs.config import registry
from bertgp_jax.runs.config.keys import all_keys
from bertgp_jax.runs.config.loading import checked, with_overrides
from bertgp_jax.runs.config.methods import plain_recipe, with_methods
from bertgp_jax.runs.config.recipe import Recipe
from bertgp_jax.tasks.task import SIZE, Task


class Setup(NamedTuple):
    """A checked config with all its defaults filled in, and what it stands for."""

    config: ConfigDict
    task: Any
    recipe: Recipe
    methods: tuple[str, ...]  # the labels of the methods that were applied

    @property
    def revision(self) -> object:
        """A token that setups must have in common to share compiled programs.

        What a plug-in reads can change unseen between two calls, so each `resolve` of a config with
        plug-ins makes a new revision. Without any, it is None.
        """
        return self.recipe.revision

    @property
    def genome(self) -> Any:
        """The representation that the search uses."""
        return self.recipe.genome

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
        revision: An earlier setup's revision, if the plug-ins cannot have changed since.

    Raises:
        InputError: For an unknown key or name, an impossible setting, a bad file or rule.
    """
    config = checked(config)
    if config.elites >= config.population_size:
        raise InputError(
            f"config.elites ({config.elites}) must be less than config.population_size "
            f"({config.population_size})"
        )
    task = _loaded_task(_with_first_objective(config), given)
    config = task.config
    genomes = {each.name: each for each in registry.classes(Representation, config.plugins)}
    genome = genomes[config.genome].of(config)
    genome.load(task.vocabulary)
    recipe, methods = with_methods(plain_recipe(config, task, genome))
    task.config = recipe.config
    labels = [each.label for each in methods]
    if not genome.default:
        labels.insert(0, f"genome={genome.name}")
    if revision is None and config.plugins:
        revision = object()
    return Setup(recipe.config, task, recipe.replace(revision=revision), tuple(labels))


def _with_first_objective(config: ConfigDict) -> ConfigDict:
    """Fills in `config.objective`, which chooses the champion of a search on several objectives."""
    if not (several := config.objectives):
        return config
    if len(several) < 2 or len(set(several)) < len(several):
        raise InputError("config.objectives takes two or more, each once; one is config.objective")
    objective = config.objective or next(name for name in several if name != SIZE)
    if objective not in several:
        raise InputError(f"config.objective ({objective}) is not among config.objectives")
    return with_overrides(config, {"objective": objective})


def _loaded_task(config: ConfigDict, given: Any) -> Task:
    """Loads the config's task, and gives it a copy of the config with the values it derives."""
    kind = registry.task_class(config)
    theirs = {key for task in registry.classes(Task, config.plugins) for key in task.config_keys()}
    ours = {*kind.config_keys(), *(f"files.{name}" for name in kind.reads)}
    for key, field in all_keys(config.plugins).items():
        is_foreign = (key in theirs or key.startswith("files.")) and key not in ours
        if is_foreign and config[key] != field.default:
            raise InputError(f"config.{key} does not apply to the scenario {config.scenario}")
    task = kind.of(config)
    task.given = given
    task.config = with_overrides(config, task.load(config) or {})
    if task.config.objective is None:
        raise InputError(
            f"{kind.__name__}.load must return the config values that it derives, the objective "
            "among them; in a Simulation, end it with `return super().load(config)`"
        )
    return task
