"""Model files: a whole front as JSON, with its formulas as s-expressions. Nothing in one is run."""

import math
from pathlib import Path
from typing import Any

from bertgp_jax.errors import InputError
from bertgp_jax.formats.files import (
    json_text,
    read_text,
    split_part,
    versioned_json,
    write_atomically,
)
from bertgp_jax.tabular.columns import MAX_INPUTS, Column, Schema, check_distinct
from bertgp_jax.tabular.fronts import Front
from bertgp_jax.tabular.model import Model
from bertgp_jax.trees import parsing
from bertgp_jax.trees.expression import Expression
from bertgp_jax.trees.maths import FORMULA_FUNCTIONS
from bertgp_jax.trees.primitives import Primitives

FORMAT_VERSION = 1
MAX_BYTES = 50_000_000


def save_front(path: Path, front: Front, target: str) -> None:
    first = front.models[0]
    points = [
        {"expressions": [*map(str, each.expressions)], "leaves": each.leaves, "error": each.error}
        for each in front.models
    ]
    content = {"format_version": FORMAT_VERSION, "target": target, "classes": first.classes}
    content |= {"columns": [vars(column) for column in first.schema.columns]}
    write_atomically(path, json_text(content | {"chosen": front.chosen + 1, "models": points}))


def load_model(path: str | Path) -> Model:
    """The chosen model of a file that `bertgp fit` saved. `FILE#3` is the third of its front."""
    path, point = split_part(path)
    content = versioned_json(read_text(path, MAX_BYTES), path, FORMAT_VERSION)
    try:
        points = {str(i): each for i, each in enumerate(_checked(content["models"], list), 1)}
        point = point or str(content["chosen"])
        if point not in points:
            raise InputError(f"no model {point[:20]!r} on its front of {len(points)}")
        return _model(content, points[point])
    except KeyError as error:
        raise InputError(f"{path}: not a model from `bertgp fit`; it lacks {error}") from None
    except (InputError, TypeError, OverflowError) as error:
        raise InputError(f"{path}: {error}") from None


def _model(content: dict[str, Any], point: Any) -> Model:
    schema = Schema(tuple(map(_column, _checked(content["columns"], list))))
    check_distinct([column.name for column in schema.columns])
    if len(schema.inputs) > MAX_INPUTS:
        raise InputError(f"it has more than {MAX_INPUTS:,} inputs")
    classes = _each(content["classes"], str, int, float, bool)
    texts = _each(_checked(point, dict)["expressions"], str)
    leaves = tuple(tuple(map(_number, _checked(x, list))) for x in _checked(point["leaves"], list))
    if len(texts) != (len(classes) if len(classes) > 2 and not leaves else 1):
        raise InputError(f"{len(texts)} expressions do not suit {len(classes)} classes")
    primitives = Primitives(tuple(schema.inputs), tuple(FORMULA_FUNCTIONS.values()))
    expressions = tuple(parsing.read(primitives, text) for text in texts)
    fits = classes and {*map(len, leaves)} == {len(classes)}
    if leaves and not (fits and _is_tree(expressions[0], len(leaves))):
        raise InputError("its decision tree is damaged")
    error = math.inf if point["error"] is None else _number(point["error"])
    return Model(schema, expressions, classes, leaves, error)


def _column(entry: Any) -> Column:
    name, categories = _checked(_checked(entry, dict)["name"], str), entry["categories"]
    return Column(
        name, None if categories is None else _each(categories, str), _number(entry["fill"])
    )


def _is_tree(node: Expression, leaves: int) -> bool:
    match node:
        case ("if", (("-", ((str(), ()), (float(), ()))), first, second)):
            return _is_tree(first, leaves) and _is_tree(second, leaves)
    return node.head in range(leaves)


def _number(value: Any) -> float:
    if not math.isfinite(_checked(value, int, float)):
        raise InputError(f"{value} is not a finite number")
    return float(value)


def _each(values: Any, *kinds: type) -> tuple[Any, ...]:
    return tuple(_checked(value, *kinds) for value in _checked(values, list))


def _checked(value: Any, *kinds: type) -> Any:
    if type(value) not in kinds:
        raise InputError(f"expected {kinds[0].__name__}, not {repr(value)[:40]}")
    return value
