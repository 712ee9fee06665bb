"""Model files: a whole front as JSON, with its formulas as s-expressions. Nothing in one is run."""

import dataclasses
import math
from pathlib import Path
from typing import Annotated

import msgspec

from bertgp_jax.domains.tables.data.columns import (
    MAX_INPUTS,
    MISSING,
    Column,
    Schema,
    check_distinct,
)
from bertgp_jax.domains.tables.models.model import MAX_AXES, Front, Model
from bertgp_jax.domains.tables.trees.conditions import is_condition
from bertgp_jax.errors import InputError, located
from bertgp_jax.genomes import parsing
from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.maths import FORMULA_FUNCTIONS
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.io.files import json_text, read_text, split_part, typed, versioned_json
from bertgp_jax.io.outputs import write_atomically

FORMAT_VERSION = 2
MAX_BYTES = 50_000_000
IN_FOLDER = "model.json"
"""The name of the model file in a run's folder."""


class _Point(msgspec.Struct, omit_defaults=True):
    expressions: list[str]
    leaves: tuple[tuple[Annotated[float, msgspec.Meta(ge=0, le=1)], ...], ...]
    error: float | None
    supports: tuple[Annotated[float, msgspec.Meta(ge=0, le=1)], ...] = ()
    unit: str = ""


class _File(msgspec.Struct):
    classes: tuple[str | int | float | bool, ...]
    columns: tuple[Column, ...]
    chosen: int
    models: list[_Point]


def save_front(path: Path, front: Front, target: str) -> None:
    """Writes a front of models of the column `target` to a JSON file."""
    first = front.models[0]
    points = [
        _Point([*map(str, x.expressions)], x.leaves, x.error, x.supports, x.unit)
        for x in front.models
    ]
    stored = _File(first.classes, first.schema.columns, front.chosen + 1, points)
    content = {"format_version": FORMAT_VERSION, "target": target} | msgspec.to_builtins(stored)
    write_atomically(path, json_text(content))


def load_model(path: str | Path) -> Model:
    """The chosen model of a file from `bertgp fit`, or of a run's folder. `#3` takes the third."""
    path, point = split_part(path)
    path = path / IN_FOLDER if path.is_dir() else path
    content = versioned_json(read_text(path, MAX_BYTES), path, FORMAT_VERSION)
    stored = typed(content, _File, path, "a model from `bertgp fit`")
    if content["format_version"] == 1:
        stored.columns = tuple(map(_from_version_1, stored.columns))
    points, point = {str(i): x for i, x in enumerate(stored.models, 1)}, point or str(stored.chosen)
    with located(path):
        if point not in points:
            raise InputError(f"no model {point[:20]!r} on its front of {len(points)}")
        return _model(Schema(stored.columns), stored.classes, points[point])


def target_of(path: Path) -> str | None:
    """The name of a model file's target; empty for an empty file, and None for any other file."""
    try:
        text = read_text(path, MAX_BYTES)
        return text and versioned_json(text, path, FORMAT_VERSION).get("target")
    except InputError:
        return None


def _from_version_1(column: Column) -> Column:
    """Upgrades a column of format 1, where words for a missing number were missing text too."""
    words = tuple(sorted(MISSING - {""}))
    return dataclasses.replace(column, missing=words) if column.categories else column


def _model(schema: Schema, classes: tuple[object, ...], point: _Point) -> Model:
    check_distinct([column.name for column in schema.columns])
    if len(schema.inputs) > MAX_INPUTS or not all(math.isfinite(x.fill) for x in schema.columns):
        raise InputError(f"it has more than {MAX_INPUTS:,} inputs, or a fill that is not finite")
    texts, leaves = point.expressions, point.leaves
    wanted = len(classes) if len(classes) > 2 and not leaves else 1
    if len(texts) != wanted and (classes or not 0 < len(texts) <= MAX_AXES):
        raise InputError(f"{len(texts)} expressions do not suit {len(classes)} classes")
    primitives = Primitives(tuple(schema.inputs), tuple(FORMULA_FUNCTIONS.values()))
    expressions = tuple(parsing.read(primitives, text) for text in texts)
    fits = classes and {*map(len, leaves)} == {len(classes)}
    is_sound = not leaves or (fits and _is_tree(expressions[0], len(leaves)))
    if not is_sound or len(point.supports) not in (0, len(leaves)):
        raise InputError("its decision tree is damaged")
    error = math.inf if point.error is None else point.error
    return Model(schema, expressions, classes, leaves, error, point.supports, point.unit)


def _is_tree(node: Expression, leaves: int) -> bool:
    match node:
        case ("if", (test, first, second)):
            return is_condition(test) and _is_tree(first, leaves) and _is_tree(second, leaves)
    return node.head in range(leaves)
