"""A recipe holds every piece of a search in a named slot. A method changes some of the slots."""

import abc
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

from ml_collections import ConfigDict

from bertgp_jax.evolution.transforms import FitnessTransform
from bertgp_jax.evolution.types import Algorithm, Breeder, Model, VaryFn
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.genomes.representation import MeasureFn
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
class Recipe:
    """The slots, in the order in which a generation uses them; docs/extending.md has their types.

    Any function in a slot from `transforms` to `around_breeder` can take the generation's
    `Context`, by naming a parameter `context`. Each entry of an `around_` slot takes a piece and
    returns one of the same type; later entries wrap earlier ones.
    """

    config: ConfigDict
    task: Any
    genome: Any
    offers: frozenset[str]
    complexity: MeasureFn
    revision: object = None  # see `Setup.revision`

    sample: Callable[..., Any]
    given: tuple[Rules, ...] = ()  # they take the first places of the first generation

    ranking: Callable[[Any], Any] | None = None  # one fitness, from several objectives
    models: Mapping[str, Model] = dataclasses.field(default_factory=dict)
    transforms: tuple[FitnessTransform, ...] = ()
    behaviour: Any = None
    archive: Any = None
    elites: int
    select: Any = None
    around_select: tuple[Callable[..., Any], ...] = ()
    node_scores: Any = None
    regrow: Any = None
    operators: Mapping[str, VaryFn]
    around_operators: tuple[Callable[..., Any], ...] = ()
    around_vary: tuple[Callable[..., Any], ...] = ()
    surrogate: Any = None
    around_breeder: tuple[Callable[..., Any], ...] = ()
    organise: Callable[[Callable[..., Breeder]], Breeder] | None = None

    evaluated: Any = None  # the representation of what is evaluated, if that is not `genome`
    per_case: bool = False
    around_problem: tuple[Callable[..., Any], ...] = ()

    algorithm: Callable[["Recipe"], Algorithm] | None = None

    before: tuple[Callable[[Any], None], ...] = ()
    during: tuple[Callable[[Any], None], ...] = ()
    stop: Callable[[list[dict[str, Any]]], bool] | None = None
    time_up: Callable[[Any], bool] | None = None  # where a method shares the time limit out
    choose: Callable[[Any], Choice] | None = None
    after: tuple[Callable[[Any, Choice], Choice], ...] = ()

    # For the estimate of its memory, by the keys that they grow with: genomes, and other bytes.
    genomes_held: tuple[tuple[str, float], ...] = ()
    memory: Mapping[str, float] = dataclasses.field(default_factory=dict)

    def replace(self, **slots: Any) -> "Recipe":
        return dataclasses.replace(self, **slots)

    def add(self, **entries: Any) -> "Recipe":
        """Appends an entry to each of these slots; to a mapping, those of another mapping."""
        joined = {
            slot: {**old, **new} if isinstance(old := getattr(self, slot), Mapping) else (*old, new)
            for slot, new in entries.items()
        }
        return self.replace(**joined)

    def horizon(self) -> int:
        """The generations that a schedule spans. A run records them, and keeps to them."""
        if self.config.horizon is None:
            self.config.horizon = self.config.generations
        return self.config.horizon


class SearchMethod(Settings):
    """A way to search: its settings, what it needs, and how it changes the recipe.

    One with a `key` is on when the config names it there. One without is on whenever it is among
    the plug-ins, unless its `is_on` says otherwise.

    Attributes:
        order: Methods apply from the lowest. The packaged ones are nearly all above 0.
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
        """Its `needs`. Replace this where they depend on its settings."""
        return self.needs

    def is_on(self, recipe: Recipe) -> bool:
        return self.key is None or recipe.config[self.key] == self.name

    @abc.abstractmethod
    def apply(self, recipe: Recipe) -> Recipe:
        """The changed recipe. Raise `InputError` for settings that cannot work together.

        All seeds share what is compiled from it, so it must not depend on `config.seed`.
        """
