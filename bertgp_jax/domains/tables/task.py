"""A table as a task. Its training rows and its held-out rows each count as one instance."""

import abc
import dataclasses
import functools
import hashlib
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from ml_collections import ConfigDict

from bertgp_jax.domains.tables import scores
from bertgp_jax.domains.tables.examples import Examples, Target, examples_of, read_examples
from bertgp_jax.domains.tables.model import Model, renamed
from bertgp_jax.errors import InputError, looked_up
from bertgp_jax.evolution.types import Population
from bertgp_jax.genomes.expression import Expression, Rules
from bertgp_jax.genomes.maths import FORMULA_FUNCTIONS
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.settings import Texts, setting
from bertgp_jax.tasks.task import Task


class TableTask(Task):
    """Its rules are written in the terminals x0, x1, ..., one for each input of the table.

    Attributes:
        exact: A training objective this low cannot be improved.
        searches: How many a whole model takes.
        seen: `[rows, inputs]` What the search sees of the training rows.
    """

    group, offers, programs_kept, test_instances = "table", ("rows",), 8, 1
    reads = ("train", "sheet", "encoding", "decimal", "digest")
    needs_classes, exact, searches = False, 0.0, 1

    target: str | None = setting(None, "the column to predict")
    task: Literal["regression", "classification"] | None = setting(
        None, "by default regression for numbers, unless they are all 0 or 1"
    )
    ignore: Texts = setting((), "columns to leave out")
    nominal: Texts = setting((), "columns whose numbers are categories")
    held_out: float = setting(0.25, "the share of the rows that only test", 0, 0.9)

    @abc.abstractmethod
    def prepare(self, config: ConfigDict) -> None:
        """Sets what depends on the kind of model, such as `vocabulary` and `data`."""

    @abc.abstractmethod
    def models(self, found: list[list[Population]]) -> list[tuple[Model, float]]:
        """From each search's best individuals: models, each with its misfit for a row."""

    @abc.abstractmethod
    def rules_of(self, model: Model) -> Rules: ...

    @abc.abstractmethod
    def error(self, rules: Rules, inputs: np.ndarray, target: Target) -> float:
        """The objective, on encoded rows."""

    def load(self, config: ConfigDict) -> None:
        if config.genome != "tree" or config.trees.terminals is not None:
            raise InputError("a table takes trees on its own columns; --ignore leaves some out")
        if config.reference:
            raise InputError("config.reference does not apply to a table")
        self.examples = examples = self.given or self._read(config)
        tested = self.given is None and "test" in self.frames
        self.sizes = {"train": 1, "validation": 0, "test": int(tested)}
        self.terminals = {name: str(each) for name, each in examples.schema.inputs.items()}
        self.all_primitives = Primitives(tuple(self.terminals), tuple(FORMULA_FUNCTIONS.values()))
        self.seen = examples.inputs[:, examples.kept]
        self._originals = {f"x{i}": Expression(f"x{k}") for i, k in enumerate(examples.kept)}
        self.prepare(config)
        config.objective = config.objective or self.objectives[0]
        looked_up("config.objective", [config.objective], dict.fromkeys(self.objectives))
        config.instances = config.test_instances = 1

    def original(self, expression: Expression) -> Expression:
        """From the terminals of the inputs that the search sees to those of all inputs."""
        return renamed(expression, self._originals)

    def model(self, expressions: Sequence[Expression], leaves: Any = ()) -> Model:
        """Of expressions in the inputs that the search sees, with its training error."""
        schema, inputs, target, *_ = self.examples
        model = Model(schema, tuple(map(self.original, expressions)), target.classes, leaves)
        return dataclasses.replace(model, error=model.error_on(inputs, target.values))

    def labelled(self, rule: Expression) -> Expression:
        return renamed(rule, {name: Expression(self.terminals[name]) for name in rule.terminals})

    def program_key(self, config: dict[str, Any]) -> Any:
        """The rows are an argument of the program, so other tables of about this size share it."""
        free = dict.fromkeys(("files", "table", "features"))
        fit = config["fit"] | {"parsimony": None}
        return config | free | {"fit": fit}, self.vocabulary.primitives.names, self.objectives

    def measure(
        self, individuals: Sequence[Rules], split: str, count: int, objectives: tuple[str, ...]
    ) -> np.ndarray:
        rows = self._held_out if split == "test" else (self.examples.inputs, self.examples.target)
        return np.array([self.error(rules, *rows) for rules in individuals]).reshape(-1, 1, 1)

    def test_set(self, config: ConfigDict) -> str:
        return f"{self.frames['test'][0].height:,} held-out rows"

    @functools.cached_property
    def _held_out(self) -> tuple[np.ndarray, Target]:
        if "test" not in self.frames:
            raise InputError("there is nothing to test on: raise config.table.held_out")
        frame, target = self.frames["test"]
        return self.examples.schema.encode(frame), target

    def _read(self, config: ConfigDict) -> Examples:
        """The seed splits the rows. The digest keeps a run from resuming on changed data."""
        frame, target, nominal = read_examples(config, self.needs_classes)
        digest = hashlib.sha256(repr((frame.names, target.classes)).encode())
        for column in (*frame.values, target.values):
            is_text = column.dtype == object
            digest.update(repr(column.tolist()).encode() if is_text else column.tobytes())
        config.files.digest = digest.hexdigest()[:16]
        train, test = scores.held_out_split(config.seed, frame.height, self.held_out, target.labels)
        if len(train) < 2:
            raise InputError(f"{config.files.train[0]}: there must be at least 2 rows to train on")
        splits = {"train": train, "test": test}
        self.frames = {k: (frame.rows(at), target.rows(at)) for k, at in splits.items() if len(at)}
        return examples_of(*self.frames["train"], nominal)
