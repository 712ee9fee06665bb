"""The commands on data tables."""

import textwrap
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from bertgp_jax.cli.commands import READING, Commands, Outcome, add_flags
from bertgp_jax.domains.tables import stored_runs
from bertgp_jax.domains.tables.data import doubts
from bertgp_jax.domains.tables.data.columns import Frame, printable
from bertgp_jax.domains.tables.data.examples import Target
from bertgp_jax.domains.tables.data.reading import Data, read_data
from bertgp_jax.domains.tables.fit import FitSettings, RuleSettings, TreeSettings
from bertgp_jax.domains.tables.models import scores
from bertgp_jax.domains.tables.models.model import Model
from bertgp_jax.domains.tables.models.store import load_model, save_front, target_of
from bertgp_jax.errors import InputError, questions, tell
from bertgp_jax.io.files import csv_text, split_part
from bertgp_jax.io.outputs import is_stream, write_atomically
from bertgp_jax.io.tables import heading
from bertgp_jax.runs.config.loading import with_overrides
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.runs.runner import search
from bertgp_jax.runs.store.protection import check_output

_TARGET = ("table.target", "table.task", "table.held_out")
_COLUMNS = ("table.ignore", "table.nominal", "table.missing")


def add_to(commands: Commands) -> None:
    """Adds `fit` and `predict`, and the flags that other commands need for tables."""
    fits, predicts = commands.add(fit), commands.add(predict)
    predicts.add_argument(
        "model", metavar="MODEL", help="a model file or a run; #3 takes the third"
    )
    for each in (fits, predicts):
        each.add_argument("file", metavar="FILE", help="a CSV or xlsx table with a header")
        commands.add_keys(each, "reading the table", READING)
    about = "columns whose values may be spelled nearly as the model's, yet differ from them"
    predicts.add_argument("--nominal", action="append", default=[], metavar="A,B", help=about)
    predicts.add_argument("--out", metavar="CSV", help="the table with predictions; default: print")
    fits.add_argument("--out", metavar="JSON", help="default: here, as FILE's name + .model.json")
    fits.add_argument("--trees", action="store_true", help="decision trees, in place of formulas")
    fits.add_argument("--rule-list", action="store_true", help="an ordered list of rules instead")
    for each in (fits, *commands.on_files):
        commands.add_keys(each, "a table's target", _TARGET)
        commands.add_keys(each, "its other columns", _COLUMNS, action="append", metavar="A,B")
    add_flags(fits.add_argument_group("the search (see docs/tables.md)"), FitSettings.parameters)
    commands["export"].add_argument("--model", metavar="FILE", help="a table's model, not rules")
    commands["export"].set_defaults(command=stored_runs.export)
    for each in (commands["evaluate"], commands["explain"]):
        each.set_defaults(command=stored_runs.on_its_own_rows(each.get_default("command")))


def fit(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Fit formulas, decision trees or rules to a table, from the smallest to the most accurate."""
    given = {
        name: x for name in FitSettings.parameters if (x := getattr(arguments, name)) is not None
    }
    if arguments.trees and arguments.rule_list:
        raise InputError("give either --trees or --rule-list")
    kind = RuleSettings if arguments.rule_list else TreeSettings if arguments.trees else FitSettings
    config = kind(**given).config()
    if "table.target" not in overrides:
        raise InputError("give the column to predict with --target")
    setup = resolve(with_overrides(config, overrides | {"files.train": [arguments.file]}))
    out = _model_path(arguments, setup.task.examples.target.name)
    front, (_, classes, name, *_) = search(setup).details, setup.task.examples.target
    save_front(Path(out), front, name)

    parts = dict(zip(("training", "held_out"), setup.task.frames.values(), strict=False))
    train, test, *_ = *(frame.height for frame, _ in parts.values()), 0
    points = [
        {"model": number, "size": model.size, "formula": str(model)}
        | {split: _scores(model, *part) for split, part in parts.items()}
        for number, model in enumerate(front.models, start=1)
    ]
    content = {"target": name, "classes": classes, "front": points, "file": out}
    content |= {"chosen": front.chosen + 1, "importances": front.importances}
    content |= {"training_rows": train, "held_out_rows": test}
    lines = [f"{printable(name)}: trained on {train:,} rows, with {test:,} held out", ""]
    lines += _table(points, list(parts), front.chosen, kind.counts)
    if front.importances:
        ranked = sorted(front.importances.items(), key=lambda entry: -entry[1])
        selected = ", ".join(f"{name} ({x:.1f})" for name, x in ranked if x > 0)
        lines += ["", f"selected: {selected or 'all'}"]
    lines += ["", f"* was chosen on the training rows. All are saved in {out}; add #N for another."]
    return Outcome(content, "\n".join(lines))


def predict(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Apply a model from `fit` to a table."""
    model = load_model(arguments.model)
    if arguments.out:
        check_output(arguments.out, arguments.file, arguments.model)
        if Path(arguments.out).suffix.lower() in (".xlsx", ".xls"):
            raise InputError(f"{arguments.out}: predictions are written as CSV")
    files = with_overrides(None, overrides).files
    data = read_data(arguments.file, [x.name for x in model.schema.columns], files, every_row=True)
    frame = _frame_for(model, data, arguments.nominal)
    read = f"{frame.height:,} rows of {', '.join(model.columns)}"
    tell(f"{data.table.source}: {read}{data.table.omissions()}")
    added: dict[str, Any] = {"prediction": model.predict(frame).tolist()}
    if model.classes:
        chances = zip(model.classes, model.predict_proba(frame).T.tolist(), strict=True)
        added |= {f"probability of {label}": values for label, values in chances}
    content = {"predictions": added["prediction"], "classes": model.classes}
    content["probabilities"] = [*zip(*[*added.values()][1:], strict=True)]
    if not model.classes and len(model.expressions) > 1:
        added = dict(zip(model.titles, zip(*added["prediction"], strict=True), strict=True))
    header = list(data.table.header)
    for name in added:
        while name in header:
            name += " (new)"
        header.append(name)
    rows = zip(data.table.rows, *added.values(), strict=True)
    text = csv_text(dict(zip(header, (*cells, *new), strict=True)) for (_, cells), *new in rows)
    if not arguments.out:
        return Outcome(content, text.rstrip("\n"))
    write_atomically(Path(arguments.out), text)
    return Outcome(content, f"{len(data.table.rows):,} predictions written to {arguments.out}")


@questions()
def _frame_for(model: Model, data: Data, as_spelled: list[str]) -> Frame:
    """Reads the columns that the model needs. Those in `as_spelled` raise no spelling question."""
    needed = {*model.columns}
    columns = {data.named(c.name): c for c in model.schema.columns if c.name in needed}
    if not columns:  # a constant model
        return Frame([""], [np.zeros(len(data.table.rows))])
    settled = {*as_spelled, *(name.strip() for entry in as_spelled for name in entry.split(","))}
    for name, column in columns.items():
        if column.categories is not None and name not in settled:
            doubts.ask_about_spellings(data, name, column.missing, column.categories)
    frame = data.frame({k: None if c.categories is None else c.missing for k, c in columns.items()})
    return frame._replace(names=[column.name for column in columns.values()])


def _model_path(arguments: Namespace, target: str) -> str:
    """Chooses where `fit` saves its models, so that it replaces only a model of this target."""
    stem = split_part(arguments.file)[0].stem
    longer = f"{stem}.{heading(target)[:50]}.model.json"
    for out in [arguments.out] if arguments.out else [f"{stem}.model.json", longer]:
        check_output(path := Path(out), arguments.file)
        if path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".xls"):
            raise InputError(f"{out}: a model is written as JSON")
        if is_stream(path) or not path.exists() or target_of(path) in (target, ""):
            return out
    raise InputError(f"{out} holds something other than a model of {target!r}; give another --out")


def _scores(model: Model, frame: Frame, target: Target) -> dict[str, float]:
    if not target.classes:
        predicted = model.predict(frame)
        rmse = scores.squared_error(target.values, predicted) ** 0.5
        return {"rmse": rmse, "r2": scores.r_squared(target.values, predicted)}
    labels = model.predict_proba(frame).argmax(axis=1)
    accuracy = float(np.mean(labels == target.values))
    return {"accuracy": accuracy, "f1": scores.macro_f1(target.values, labels)}


def _table(points: list[dict[str, Any]], splits: list[str], chosen: int, size: str) -> list[str]:
    """Prints the front's scores in columns, with each model beside them or, if long, below."""
    cells = [(split, name) for split in splits for name in points[0][split]]
    header = ["model", size, *(f"{split.replace('_', '-')} {name}" for split, name in cells)]
    lines = ["  ".join(header)]
    for i, point in enumerate(points):
        row = [f"* {i + 1}" if i == chosen else str(i + 1), str(point["size"])]
        row += [f"{point[s][name]:{'.4g' if name == 'rmse' else '.3f'}}" for s, name in cells]
        text = point["formula"]
        shown = "\n" + textwrap.indent(text, " " * 8) if "\n" in text else f"  {text}"
        lines.append("  ".join(map(str.rjust, row, map(len, header))) + shown)
    return lines
