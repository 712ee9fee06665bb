"""The commands on data tables."""

import dataclasses
import os
import textwrap
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np

from bertgp_jax.cli.outcome import Outcome
from bertgp_jax.errors import InputError, warn
from bertgp_jax.formats.files import csv_text, refuse_overwriting, split_part, write_atomically
from bertgp_jax.tabular import scores
from bertgp_jax.tabular.columns import Frame, printable
from bertgp_jax.tabular.fronts import Target, class_target, fit_front, numeric_target
from bertgp_jax.tabular.model import Model
from bertgp_jax.tabular.reading import Data, read_data
from bertgp_jax.tabular.settings import TREE_GENERATIONS, Settings, settings_from
from bertgp_jax.tabular.store import load_model, save_front

_SETTINGS = [field.name for field in dataclasses.fields(Settings)]


def add_arguments(fit: ArgumentParser, predict: ArgumentParser) -> None:
    predict.add_argument("model", metavar="MODEL", help="from `fit`; MODEL#3 is its third model")
    for command in (fit, predict):
        command.add_argument("file", metavar="FILE", help="a CSV or xlsx table with a header")
    predict.add_argument("--out", metavar="CSV", help="the table with predictions; default: print")
    fit.add_argument("--target", required=True, metavar="COLUMN", help="the column to predict")
    fit.add_argument("--out", metavar="JSON", help="default: here, as FILE's name + .model.json")
    described = "default: regression for numbers, unless they are all 0 or 1"
    fit.add_argument("--task", choices=("regression", "classification"), help=described)
    fit.add_argument(
        "--trees", action="store_true", help="decision trees for classes, not formulas"
    )
    for flag, described in (
        ("ignore", "to leave out"),
        ("nominal", "whose numbers are categories"),
    ):
        fit.add_argument(
            f"--{flag}", action="append", default=[], metavar="A,B", help=f"columns {described}"
        )
    fit.add_argument("--held-out", type=float, default=0.25, metavar="SHARE", help="default: 0.25")
    group = fit.add_argument_group("the search (see docs/tables.md)")
    for name in _SETTINGS:
        usual, flag = getattr(Settings, name), name.replace("_", "-")
        if isinstance(usual, bool):
            group.add_argument(f"--no-{flag}", dest=name, action="store_false")
            continue
        usual = ",".join(usual) if isinstance(usual, tuple) else usual
        kind = float if usual is None else type(usual)
        described = f"default: {usual}" + f"; {TREE_GENERATIONS} for trees" * (
            name == "generations"
        )
        group.add_argument(
            f"--{flag}", type=kind, metavar="NAME" if kind is str else "N", help=described
        )


def fit(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Fit formulas or decision trees to a table, from the smallest to the most accurate."""
    given = {name: x for name in _SETTINGS if (x := getattr(arguments, name)) is not None}
    settings = settings_from(given, arguments.trees)
    if not 0 <= arguments.held_out <= 0.9:
        raise InputError(f"--held-out must lie in 0..0.9, not {arguments.held_out}")
    data = _read(arguments, [arguments.target])
    out = arguments.out or f"{split_part(arguments.file)[0].stem}.model.json"
    refuse_overwriting(out, arguments.file)
    if Path(out).is_dir() or not os.access(Path(out).parent, os.W_OK):
        raise InputError(f"{out}: cannot write there")
    name = data.named(arguments.target)
    frame, target, nominal = _examples(data, name, arguments)
    train, test = scores.held_out_split(
        settings.seed, frame.height, arguments.held_out, target.labels
    )
    if len(train) < 2:
        raise InputError(f"{data.table.source}: there must be at least 2 rows to train on")
    front = fit_front(frame.rows(train), target.rows(train), settings, arguments.trees, nominal)
    save_front(Path(out), front, name)

    splits = {"training": train, "held_out": test} if len(test) else {"training": train}
    parts = {split: (frame.rows(rows), target.rows(rows)) for split, rows in splits.items()}
    points = [
        {"model": number, "size": model.size, "formula": str(model)}
        | {split: _scores(model, *part) for split, part in parts.items()}
        for number, model in enumerate(front.models, start=1)
    ]
    content = {"target": name, "classes": target.classes, "front": points, "file": out}
    content |= {"chosen": front.chosen + 1, "importances": front.importances}
    content |= {"training_rows": len(train), "held_out_rows": len(test)}
    lines = [f"{printable(name)}: trained on {len(train):,} rows, with {len(test):,} held out", ""]
    lines += _table(points, list(splits), front.chosen, "splits" if arguments.trees else "nodes")
    if front.importances:
        ranked = sorted(front.importances.items(), key=lambda entry: -entry[1])
        lines += [
            "",
            "selected: " + (", ".join(f"{n} ({x:.1f})" for n, x in ranked if x > 0) or "all"),
        ]
    lines += ["", f"* was chosen on the training rows. All are saved in {out}; add #N for another."]
    return Outcome(content, "\n".join(lines))


def predict(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Apply a model from `fit` to a table."""
    model = load_model(arguments.model)
    if arguments.out:
        refuse_overwriting(arguments.out, arguments.file, arguments.model)
        if Path(arguments.out).suffix.lower() in (".xlsx", ".xls"):
            raise InputError(f"{arguments.out}: predictions are written as CSV")
    data = _read(arguments, [column.name for column in model.schema.columns])
    own = {name: data.named(name) for name in model.columns}
    numeric = [own[c.name] for c in model.schema.columns if c.name in own and c.categories is None]
    frame = data.frame([*own.values()], numeric)._replace(names=[*own])
    frame = frame if own else Frame([""], [np.zeros(len(data.table.rows))])  # a constant model
    added = {"prediction": model.predict(frame).tolist()}
    if model.classes:
        chances = zip(model.classes, model.predict_proba(frame).T.tolist(), strict=True)
        added |= {f"probability of {label}": values for label, values in chances}
    content = {"predictions": added["prediction"], "classes": model.classes}
    content["probabilities"] = [*zip(*[*added.values()][1:], strict=True)]
    columns = dict(
        zip(data.table.header, zip(*(row for _, row in data.table.rows), strict=True), strict=True)
    )
    for name, values in added.items():
        while name in columns:
            name += " (new)"
        columns[name] = values
    text = csv_text(
        dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
    )
    if not arguments.out:
        return Outcome(content, text.rstrip("\n"))
    write_atomically(Path(arguments.out), text)
    return Outcome(content, f"{len(data.table.rows):,} predictions written to {arguments.out}")


def _read(arguments: Namespace, wanted: list[str]) -> Data:
    path, sheet = split_part(arguments.file)
    return read_data(
        path, wanted, arguments.sheet or sheet or None, arguments.encoding, arguments.decimal
    )


def _examples(data: Data, name: str, arguments: Namespace) -> tuple[Frame, Target, list[str]]:
    """The features and the target of the rows that have one, and the columns taken as nominal."""

    def listed(flags: list[str]) -> list[str]:
        words = ([flag] if flag in data.table.header else flag.split(",") for flag in flags)
        return [data.named(word.strip()) for group in words for word in group]

    left_out = {name, *listed(arguments.ignore)}
    names, nominal = [n for n in data.table.header if n not in left_out], listed(arguments.nominal)
    if not names:
        raise InputError(f"{data.table.source}: there is no column but the target")
    if arguments.trees and arguments.task == "regression":
        raise InputError("--trees predicts classes; it cannot do --task=regression")
    classifies = arguments.task == "classification" or arguments.trees or name in nominal
    numeric = {n for n in names if n not in nominal and data.looks_numeric(n)}
    if arguments.task == "regression" or (not classifies and data.looks_numeric(name)):
        numeric.add(name)
    frame = data.frame(
        [*names, name], numeric, "; mend it, or name the column in --nominal or --ignore"
    )
    values = frame.values.pop()
    known = ~np.isnan(values) if name in numeric else values != ""
    if not known.any():
        raise InputError(f"{data.table.source}: the column {name!r} is empty")
    if not known.all():
        line = data.table.rows[int(known.argmin())][0]
        warn(f"left out {(~known).sum():,} rows without {name!r}, the first on line {line}")
    values, frame = values[known], frame._replace(names=names).rows(known)
    if name in numeric and (arguments.task or set(values) != {0, 1}):
        target = numeric_target(values)
    else:
        target = class_target(values.astype(int) if name in numeric else values)
    return frame, target, [n for n in nominal if n in names]


def _scores(model: Model, frame: Frame, target: Target) -> dict[str, float]:
    if not target.classes:
        predicted = model.predict(frame)
        rmse = scores.squared_error(target.values, predicted) ** 0.5
        return {"rmse": rmse, "r2": scores.r_squared(target.values, predicted)}
    labels = model.predict_proba(frame).argmax(axis=1)
    accuracy = float(np.mean(labels == target.values))
    return {"accuracy": accuracy, "f1": scores.macro_f1(target.values, labels)}


def _table(points: list[dict[str, Any]], splits: list[str], chosen: int, size: str) -> list[str]:
    """The scores in columns. A model of one line stands beside them, a longer one below."""
    cells = [(split, name) for split in splits for name in points[0][split]]
    header = ["model", size, *(f"{split.replace('_', '-')} {name}" for split, name in cells)]
    lines = ["  ".join(header)]
    for i, point in enumerate(points):
        row = [f"{'* ' * (i == chosen)}{i + 1}", str(point["size"])]
        row += [f"{point[s][name]:{'.4g' if name == 'rmse' else '.3f'}}" for s, name in cells]
        text = point["formula"]
        shown = "\n" + textwrap.indent(text, " " * 8) if "\n" in text else f"  {text}"
        lines.append("  ".join(map(str.rjust, row, map(len, header))) + shown)
    return lines
