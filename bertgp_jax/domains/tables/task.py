"""A table as a task. Its training rows and its held-out rows each count as one instance."""

import abc
import dataclasses
import functools
import hashlib
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import scipy  # its subpackages load when they are used
from ml_collections import ConfigDict

from bertgp_jax.domains.tables.data.examples import Examples, Target, examples_of
from bertgp_jax.domains.tables.data.training_table import read_training_table
from bertgp_jax.domains.tables.models import scores
from bertgp_jax.domains.tables.models.model import Model, renamed, values_on
from bertgp_jax.errors import InputError, looked_up
from bertgp_jax.evolution.types import Population
from bertgp_jax.genomes.expression import Expression, Rules
from bertgp_jax.genomes.maths import FORMULA_FUNCTIONS
from bertgp_jax.genomes.primitives import Function, Primitives
from bertgp_jax.settings import Texts, fields, setting
from bertgp_jax.tasks.task import Task

Found = list[list[Population]]
"""The individuals on the front of each search."""
Models = list[tuple[Model, float]]
"""Models, each with its mean misfit: the loss by which a front compares them."""


class TableTask(Task):
    """A task that fits a table. Its rules' terminals are x0, x1, ..., one for each input.

    Attributes:
        exact: A training objective this low cannot be improved.
        usual_functions: The default of `config.trees.functions`, if the task takes that key.
        compiled_in: The facts of this table that the compiled search depends on, such as units.
        seen: `[rows, inputs]` What the search sees of the training rows.
    """

    group, programs_kept, test_instances = "table", 8, 1
    offers: tuple[str, ...] = ("rows",)
    reads = ("train", "sheet", "encoding", "decimal", "digest", "reader")
    needs_classes, exact = False, 0.0
    usual_functions: tuple[str, ...] = ()
    compiled_in: tuple[Any, ...] = ()

    target: str | None = setting(None, "the column to predict")
    task: Literal["regression", "classification"] | None = setting(
        None, "by default regression for numbers, unless they are all 0 or 1"
    )
    ignore: Texts = setting((), "columns to leave out")
    inputs: Texts = setting((), "the only columns to use, in this order; by default all others")
    nominal: Texts = setting((), "columns whose every value is a category, numbers too")
    missing: Texts = setting((), "words that mean a missing value among text, such as ?")
    held_out: float = setting(0.25, "the share of the rows that only test", 0, 0.9)

    @abc.abstractmethod
    def prepare(self, config: ConfigDict) -> None:
        """Sets what depends on the kind of model, such as `vocabulary` and `data`."""

    @abc.abstractmethod
    def models(self, genome: Any, found: Found) -> list[tuple[Model, float]]:
        """Finishes each search's best individuals into models, each with its mean misfit."""

    def further(self, genome: Any, found: Found) -> tuple[str, Examples] | None:
        """The name and the examples of another search, if a whole model needs one."""
        return None

    def reconsidered(self, run: Any, models: Models) -> Models:
        """The models to make the front of, after any searches that lift one of its constraints."""
        return models

    def kept_by(self, genome: Any, population: Population) -> tuple[Any, Any]:
        """Each individual's place along the front, and the fitness by which one is kept there."""
        return genome.size(population.genomes), population.fitness

    def place_of(self, model: Model) -> float:
        """A finished model's place along the front, as `kept_by` gives an individual's."""
        return model.size

    def rules_of(self, model: Model) -> Rules:
        """The rules by which a model is printed and tested."""
        return model.expressions

    @abc.abstractmethod
    def error(self, rules: Rules, inputs: np.ndarray, target: Target) -> float:
        """The rules' objective on encoded `[rows, inputs]` and their target."""

    def load(self, config: ConfigDict) -> dict[str, Any]:
        if config.trees.terminals is not None:
            raise InputError("a table's terminals are its own columns; --ignore leaves some out")
        if config.reference:
            raise InputError("config.reference does not apply to a table")
        examples, digest = (self.given, config.files.digest) if self.given else self._read(config)
        self.examples = examples
        tested = self.given is None and "test" in self.frames
        self.sizes = {"train": 1, "validation": 0, "test": int(tested)}
        self.terminals = {name: str(each) for name, each in examples.schema.inputs.items()}
        self.all_primitives = Primitives(tuple(self.terminals), tuple(FORMULA_FUNCTIONS.values()))
        self.seen = examples.inputs[:, examples.kept]
        self._originals = {f"x{i}": Expression(f"x{k}") for i, k in enumerate(examples.kept)}
        self.prepare(config)
        objective = config.objective or self.objectives[0]
        looked_up("config.objective", [objective], dict.fromkeys(self.objectives))
        derived = {"objective": objective, "instances": 1, "test_instances": 1}
        if self.usual_functions:
            derived["trees.functions"] = tuple(each.name for each in self.functions_of(config))
        return derived | {"files.digest": digest}

    def functions_of(self, config: ConfigDict) -> tuple[Function, ...]:
        """The functions of evolved formulas: the config's, or else `usual_functions`."""
        names = config.trees.functions or self.usual_functions
        return looked_up("function", names, FORMULA_FUNCTIONS)

    def original(self, expression: Expression) -> Expression:
        """Renames terminals: from their places among the searched inputs to those among all."""
        return renamed(expression, self._originals)

    def model(self, expressions: Sequence[Expression], leaves: Any = ()) -> Model:
        """Makes a model, with its training error, from expressions in the searched inputs."""
        schema, inputs, target, *_ = self.examples
        model = Model(schema, tuple(map(self.original, expressions)), target.classes, leaves)
        return dataclasses.replace(
            model, error=model.error_on(inputs, target.values, target.weights)
        )

    def input_names(self) -> dict[str, str]:
        inputs = [self.examples.schema.inputs[each.label] for each in self._originals.values()]
        names = (x.column if x.category is None else f"{x.column}={x.category}" for x in inputs)
        return dict(zip(names, self._originals, strict=True))

    def by_column(self, key: str, entries: Sequence[str]) -> list[str | None]:
        """Gives each searched input its value among entries such as `speed=m/s`, or None."""
        columns = {each.name: each for each in self.examples.schema.columns}
        if malformed := [entry for entry in entries if "=" not in entry]:
            raise InputError(f"{key} takes COLUMN=VALUE, not {malformed[0]!r:.80}")
        pairs = (entry.rpartition("=") for entry in entries)
        given = {name if name in columns else name.strip(): x for name, _, x in pairs}
        for column in looked_up(f"column in {key}:", given, columns):
            if column.categories is not None and given[column.name].strip() not in ("", "0"):
                raise InputError(f"{key}: the column {column.name!r} does not hold numbers")
        return [given.get(name) for name in self.input_names()]

    def labelled(self, rule: Expression) -> Expression:
        return renamed(rule, {name: Expression(self.terminals[name]) for name in rule.terminals})

    def program_key(self, config: dict[str, Any]) -> Any:
        """Omits the table. Its rows are an argument, so tables of like size share a program."""
        free = {"files": None, "features": None, "fit": config["fit"] | {"parsimony": None}}
        free["table"] = config["table"] | dict.fromkeys(fields(TableTask))
        return config | free, self.vocabulary.primitives.names, self.objectives, self.compiled_in

    def measure(
        self, individuals: Sequence[Rules], split: str, count: int, objectives: tuple[str, ...]
    ) -> np.ndarray:
        rows = self._held_out if split == "test" else (self.examples.inputs, self.examples.target)
        return np.array([self.error(rules, *rows) for rules in individuals]).reshape(-1, 1, 1)

    def behaviours(self, evaluator: Any, individuals: Sequence[Rules]) -> np.ndarray:
        """The rules' values on some rows, as ranks among the individuals, to resist outliers."""
        values = values_on(self.examples.inputs[:: -(-len(self.seen) // 100)])
        table = np.array([np.concatenate([*map(values, rules)]) for rules in individuals])
        return scipy.stats.rankdata(np.nan_to_num(table), axis=0)

    def test_set(self, config: ConfigDict) -> str:
        return f"{self.frames['test'][0].height:,} held-out rows"

    @functools.cached_property
    def _held_out(self) -> tuple[np.ndarray, Target]:
        if "test" not in self.frames:
            raise InputError("there is nothing to test on: raise config.table.held_out")
        frame, target = self.frames["test"]
        return self.examples.schema.encode(frame), target

    def _read(self, config: ConfigDict) -> tuple[Examples, str]:
        """Reads the table and splits its rows by the seed. Gives the training rows and a digest.

        The digest keeps a run from going on with changed data.
        """
        frame, target, nominal, missing = read_training_table(config, self.needs_classes)
        digest = hashlib.sha256(repr((frame.names, target.classes)).encode())
        for column in (*frame.values, target.values):
            is_text = column.dtype == object
            digest.update(repr(column.tolist()).encode() if is_text else column.tobytes())
        if config.files.digest not in (None, digest.hexdigest()[:16]):
            raise InputError(
                f"{config.files.train[0]}: its rows or columns have changed since the run, so a "
                "test could read other columns, or rows that the run was trained on. Restore the "
                "file, or name the original with --train. `bertgp predict` takes any table"
            )
        train, test = scores.held_out_split(config.seed, frame.height, self.held_out, target.labels)
        if len(train) < 2:
            raise InputError(f"{config.files.train[0]}: there must be at least 2 rows to train on")
        splits = {"train": train, "test": test}
        self.frames = {k: (frame.rows(at), target.rows(at)) for k, at in splits.items() if len(at)}
        return examples_of(*self.frames["train"], nominal, missing), digest.hexdigest()[:16]
