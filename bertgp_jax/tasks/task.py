"""The seam between a domain and the application that runs, sweeps, reports and explains it."""

import abc
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from ml_collections import ConfigDict

from bertgp_jax.errors import InputError
from bertgp_jax.evolution.types import Population, Problem
from bertgp_jax.genomes import parsing
from bertgp_jax.genomes.export import exported
from bertgp_jax.genomes.expression import Expression, Rules, infix
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.representation import MeasureFn, Representation, Vocabulary
from bertgp_jax.settings import Settings

SIZE = "size"
"""Among `config.objectives`, it stands for `config.complexity`."""


class RolledOut(NamedTuple):
    """How a dispatcher does that tries each candidate on imagined futures."""

    values: np.ndarray  # [instances, objectives]
    mistakes: list[dict[str, Any]]  # the kinds of decision in which it does better than its rules


class Task(Settings):
    """What is to be solved. Most tasks are quicker to write as a `Simulation`.

    Attributes:
        roles: The names of an individual's rules.
        terminals: The rules' inputs, each with its meaning.
        dimensions: Exponents of the `units`, by terminal, where they are known.
        signs: Those of "-0+" that a terminal can have in each role, where they are known.
        objectives: Those that can be measured. The first is minimised by default.
        minimised: Those that its problem gives, where a search can have several.
        baselines: Named rules that a result is shown beside, each with a text for every role.
        offers: What methods can ask of it; see `runs.recipe.NEEDS`.
        measures: Its own measures of complexity.
        sizes: The number of instances of each split, where those are fixed sets.
        test_instances: The size of the test set, where it is not.
        vocabulary: What genomes are made of.
        all_primitives: What given rules may be written in.
        action: Where a rule's value is the action itself, and not a candidate's score:
            `action(role, values, numpy)` gives numbers that are near where the actions are.
        title: What a sweep calls its scenario, where a file says more than the config does.
        given: What a caller has passed in place of files.
        data: Arrays that reach the problem as its setting, so one program serves many data sets.
        test_key: Runs whose keys are equal share the programs that test rules.
    """

    plugin_kinds: ClassVar[Mapping[type, Iterable[str]]] = {}  # with the names that are taken
    reads: ClassVar[tuple[str, ...]] = ()  # the keys of `config.files` that it takes
    on_files: ClassVar[str | None] = None  # the scenario for files, if it is another
    programs_kept: ClassVar[int] = 2
    page: ClassVar[str] = "reports/templates/explanation.html"
    rule_title: ClassVar[str] = "{} ({} node{})"
    roles: tuple[str, ...] = ("rule",)
    terminals: Mapping[str, str]
    units: tuple[str, ...] = ()
    dimensions: Mapping[str, tuple[float, ...] | None] = {}
    signs: Mapping[str, Sequence[str]] = {}
    test_instances: int = 200
    objectives: tuple[str, ...] = ("cost",)
    minimised: tuple[str, ...] = ()
    baselines: Mapping[str, Sequence[str]] = {}
    offers: tuple[str, ...] = ()
    measures: Mapping[str, MeasureFn] = {}
    sizes: Mapping[str, int] = {}
    vocabulary: Vocabulary
    all_primitives: Primitives
    action: Any = None
    title: str | None = None
    given: Any = None
    data: Any = None
    test_key: Any = None

    @classmethod
    def scenarios(cls, config: ConfigDict) -> Iterable[str]:
        """The values of `config.scenario` that choose it."""
        return [cls.name]

    @classmethod
    def roles_of(cls, config: ConfigDict) -> tuple[str, ...]:
        """Its `roles`, before it is loaded. Replace this where they depend on the scenario."""
        return cls.roles

    @classmethod
    def export(cls, config: ConfigDict, texts: Sequence[str], format: str) -> str:
        """Given rules as the text of a file for another program."""
        (task := cls.of(config)).load(config)
        rules = dict(zip(task.roles, task.read(texts), strict=True))
        return exported(rules, task.terminals, format, task.all_primitives.functions)

    @staticmethod
    def one_each(texts: Sequence[str], roles: Sequence[str]) -> Sequence[str]:
        if len(texts) != len(roles):
            raise InputError(f"give a rule for {' and for '.join(roles)}; there are {len(texts)}")
        return texts

    @abc.abstractmethod
    def load(self, config: ConfigDict) -> None:
        """Reads its files, unless its data is `given`, and fills the config's defaults in."""

    @abc.abstractmethod
    def problem(self, genome: Representation, per_case: bool = False) -> Problem:
        """The training problem. With `per_case`, its extras are the `[P, cases]` costs."""

    @abc.abstractmethod
    def measure(
        self, individuals: Sequence[Rules], split: str, count: int, objectives: tuple[str, ...]
    ) -> np.ndarray:
        """`[individuals, count, objectives]` on a split's first instances, in float64."""

    def check_rollouts(self, futures: int) -> None:
        """Refuses them before any work is done. A task that allows them has `rolled_out`."""
        raise InputError(f"the task {self.name} has no rollouts; job shops do")

    def rolled_out(self, rules: Rules, split: str, count: int, futures: int) -> RolledOut:
        """All `objectives` on a split's first instances, with rollouts on these rules."""
        raise NotImplementedError

    def check_training(self) -> None:
        """Refuses data that rules can be evaluated on, but not evolved on."""
        if not self.sizes.get("train", 1):
            raise InputError("there is nothing to train on: give --train too")
        if not self.sizes.get("test", 1):
            raise InputError("there is nothing to test on: hold some of the data out")

    def program_key(self, config: dict[str, Any]) -> Any:
        """The part of the config that the compiled search depends on."""
        return config

    def express(self, genome: Representation, individual: Population) -> Rules:
        """The rules of one evaluated individual."""
        return genome.expressions(individual.genomes)

    def read(self, texts: Sequence[str]) -> Rules:
        """From a text for each role, in any notation."""
        rules = []
        for role, text in zip(self.roles, self.one_each(texts, self.roles), strict=True):
            try:
                rules.append(parsing.read(self.all_primitives, text))
            except InputError as error:
                raise InputError(f"{role}: {error}") from None
        return tuple(rules)

    def write(self, rules: Rules) -> dict[str, str]:
        """The s-expressions by role, which `read` takes."""
        return dict(zip(self.roles, map(str, rules), strict=True))

    def input_names(self) -> Mapping[str, str]:
        """The terminals of evolved rules, by what a user calls them."""
        return {name: name for name in self.vocabulary.primitives.terminals}

    def labelled(self, rule: Expression) -> Expression:
        """The rule as people should read it."""
        return rule

    def show(self, rules: Rules, genome: Representation | None = None) -> str:
        """For a terminal; in the genome's own notation too."""
        lines = []
        for role, rule in zip(self.roles, rules, strict=True):
            lines.append(
                self.rule_title.format(role.capitalize(), rule.size, "s" * (rule.size > 1))
            )
            lines.append(textwrap.indent(textwrap.fill(infix(self.labelled(rule)), 96), "  "))
            if genome and (code := genome.listing(self.labelled(rule))):
                lines.append(textwrap.indent(code, "    "))
        return "\n".join(lines)

    def remarks(self, rules: Rules) -> list[str]:
        """Sentences on how tested rules do, beyond the objective."""
        return []

    def behaviours(self, evaluator: Any, individuals: Sequence[Rules]) -> np.ndarray:
        """`[individuals, n]` Near rows mean like rules. It places them on the map of a run.

        They are its phenotypes, or else each one's ranks among the others on some instances.
        """
        parts = []
        for role, seen in enumerate(evaluator.decisions(individuals[-1])):
            choose = seen.choices(self.all_primitives)
            chosen = np.array([choose(rules[role]) for rules in individuals], int)
            marks = chosen[..., None] == np.arange(seen.real.shape[1])
            parts.append(chosen if seen.action else marks.reshape(len(chosen), -1))
        return np.hstack(parts) * 1.0 if parts else evaluator.ranks(individuals, 20)

    def shortened(self, share: float) -> dict[str, Any]:
        """New config values that cut its simulations to this share of their length, if any do."""
        return {}

    def instance_names(self, split: str) -> list[str]:
        """Where the instances are files."""
        return []

    def test_set(self, config: ConfigDict) -> str:
        return f"{config.test_instances:,} test instances of {config.scenario}"

    def unit_of(self, objective: str) -> str:
        """What follows its value in a sentence, such as " minutes"."""
        return ""

    def page_values(self, rules: Rules) -> dict[str, Any]:
        """For its own `page`, a template that extends the usual explanation."""
        return {}
