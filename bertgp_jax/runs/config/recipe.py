"""A recipe holds every piece of a search in a named slot. A method changes some of the slots."""

import abc
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

from jax import Array
from ml_collections import ConfigDict

from bertgp_jax.algorithms.stages import Stages
from bertgp_jax.evolution.types import Algorithm, Problem, Surrogate
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.genomes.representation import MeasureFn, Representation
from bertgp_jax.runs.config.loading import with_overrides
from bertgp_jax.settings import Settings

NEEDS = {
    "instances": "training and validation instances",
    "decisions": "recorded decisions",
    "dimensions": "terminals with dimensions",
    "rows": "the rows of a table",
    "formulas": "formulas for a table",
    "tokens": "genomes that are sequences of tokens",
    "edits": "genomes that can be edited at a position",
    "parsing": "genomes that can be made from given rules",
    "unfolding": "genomes that unfold into trees",
    "trees": "tree genomes",
}
"""What a task or a representation can offer."""


class Choice(NamedTuple):
    """The rules that a finished search puts forward."""

    rules: Rules
    members: tuple[Rules, ...] = ()  # of an ensemble, whose sum is `rules`
    front: tuple[tuple[dict[str, float], Rules], ...] = ()  # each point with its figures
    reference: float | None = None  # the complexity up to which the front's hypervolume counts
    unsimplified: Rules | None = None
    details: Any = None  # for the task's own use


@dataclasses.dataclass(frozen=True, kw_only=True)
class Evaluation:
    """The slots that say how a generation is evaluated.

    Attributes:
        given: Rules that take the first places of the first generation.
        evaluated: The representation of what is evaluated, if that is not the recipe's `genome`.
        per_case: Whether a population's extras are each instance's cost.
        around_problem: Each takes a `Problem` and gives another.
        instances: How many that problem draws a generation, if not `config.instances`.
    """

    given: tuple[Rules, ...] = ()
    evaluated: Representation | None = None
    per_case: bool = False
    around_problem: tuple[Callable[[Problem], Problem], ...] = ()
    instances: int | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Ingredients:
    """The slots that one method fills for a later one, which builds a stage from them.

    Attributes:
        behaviour: `behaviour(genomes)` gives a vector for each, for preselection and niching.
        surrogate: For preselection.
        node_scores: `node_scores(key, genomes)`, for guidance.
        regrow: `regrow(key, parent, role, at)`, for guided mutation.
        encoder_module: A Flax module in place of the paper's encoder; see `Ranker`.
        encoder_loss: `loss(scores, fitness)` in place of the pairwise loss.
        encoder_optimiser: One of Optax's, in place of Adam.
    """

    behaviour: Any = None
    surrogate: Surrogate | None = None
    node_scores: Any = None
    regrow: Any = None
    encoder_module: Any = None
    encoder_loss: Callable[[Array, Array], Array] | None = None
    encoder_optimiser: Any = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Hooks:
    """The slots that run on the host, in plain Python. Most take the `Run`.

    Attributes:
        before: Each is called before the search.
        during: Each is called before each generation.
        stop: `stop(history)` is true to end the search.
        time_up: `time_up(run)`, where a method shares the time limit out.
        choose: `choose(run)` gives the rules that the search puts forward.
        after: Each takes the run and that `Choice`, and gives another.
    """

    before: tuple[Callable[[Any], None], ...] = ()
    during: tuple[Callable[[Any], None], ...] = ()
    stop: Callable[[list[dict[str, Any]]], bool] | None = None
    time_up: Callable[[Any], bool] | None = None
    choose: Callable[[Any], Choice] | None = None
    after: tuple[Callable[[Any, Choice], Choice], ...] = ()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe(Stages, Evaluation, Ingredients, Hooks):
    """All that a config's methods make of a run. docs/extending.md says how to change its slots.

    Its `Stages` are the library's, and are traced. Its `Hooks` are the runner's.

    Attributes:
        config: With every default filled in.
        task: The loaded task.
        genome: The representation of the individuals.
        offers: The entries of `NEEDS` that the task and the genome offer.
        complexity: `complexity(genomes)` gives the `[P]` sizes that `config.complexity` names.
        revision: See `Setup.revision`.
        algorithm: `algorithm(recipe)` gives a whole `Algorithm` in place of the stages'.
        genomes_held: For the estimate of memory: further genomes, by the keys they grow with.
        memory: For that estimate: other bytes, by the keys they grow with.
        derived: The values, by dotted key, that `horizon` has derived for the completed config.
    """

    config: ConfigDict
    task: Any
    genome: Any
    offers: frozenset[str]
    complexity: MeasureFn
    revision: object = None
    algorithm: Callable[["Recipe"], Algorithm] | None = None
    genomes_held: tuple[tuple[str, float], ...] = ()
    memory: Mapping[str, float] = dataclasses.field(default_factory=dict)
    derived: dict[str, Any] = dataclasses.field(default_factory=dict)

    def stages(self) -> Stages:
        """The traced stages alone, without the task and its data."""
        return Stages(
            **{each.name: getattr(self, each.name) for each in dataclasses.fields(Stages)}
        )

    def with_settings(self, values: Mapping[str, Any]) -> "Recipe":
        """A copy whose config has these values, by dotted key. Later methods read them.

        Slots that were filled from the config already, such as `rates` and `elites`, stay.
        """
        return self.replace(config=with_overrides(self.config, values))

    def simulations(self, size: int) -> int:
        """The simulations that the stages take to evaluate a population of this size."""
        instances = self.instances or self.config.instances
        return self.race.simulations(size, instances) if self.race else size * instances

    def horizon(self) -> int:
        """The generations that a schedule spans.

        Once a method has asked for them, the run's config states them, so that a run which is
        resumed for further generations cannot change its schedule unnoticed.
        """
        own = self.config.generations if self.config.horizon is None else self.config.horizon
        self.derived["horizon"] = own
        return own


class SearchMethod(Settings):
    """A way to search: its settings, what it needs, and how it changes the recipe.

    One with a `key` is on when the config names it there. One without is on whenever it is among
    the plug-ins, unless its `is_on` says otherwise.

    Attributes:
        order: Methods apply from the lowest. `methods/order.py` has the packaged ones' places.
        needs: Entries of `NEEDS`, and slots or models that another method `provides`.
        provides: The slot or model that it fills. It is then applied only if a method needs that.
        excludes: The names or keys of methods that it does not combine with.
    """

    order: ClassVar[int] = 0
    provides: ClassVar[str | None] = None
    needs: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        """How a run's folder and the messages name it."""
        return f"{self.key}={self.name}" if self.key else self.name

    def needed(self) -> tuple[str, ...]:
        """Gives its `needs`. Replace this where they depend on its settings."""
        return self.needs

    def is_on(self, recipe: Recipe) -> bool:
        """Whether the method applies to this recipe."""
        return self.key is None or recipe.config[self.key] == self.name

    @abc.abstractmethod
    def apply(self, recipe: Recipe) -> Recipe:
        """The changed recipe. Raise `InputError` for settings that cannot work together.

        All seeds share what is compiled from it, so it must not depend on `config.seed`.
        """
