"""Reads the inputs and the target of the table that a config names."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from bertgp_jax.domains.tables.data import doubts
from bertgp_jax.domains.tables.data.columns import MAX_INPUTS, MISSING, Frame
from bertgp_jax.domains.tables.data.examples import Target, class_target, numeric_target
from bertgp_jax.domains.tables.data.reading import Data, read_data
from bertgp_jax.errors import InputError, flag, questions, tell, warn


class TrainingTable(NamedTuple):
    """The rows that have a target."""

    frame: Frame
    target: Target
    nominal: list[str]  # the columns that were named as such
    missing: frozenset[str]  # in lower case, the words that were taken as missing text


@questions()
def read_training_table(config: ConfigDict, classes: bool) -> TrainingTable:
    """Reads a config's training table. With `classes`, even a numeric target is classes."""
    files, table = config.files, config.table
    if len(files.train) != 1 or table.target is None:
        raise InputError("give one table with --train, and the column to predict with --target")
    asks = files.reader != "1"
    data = read_data(files.train[0], [table.target], files).without_totals(asks)
    name, nominal = data.named(table.target), {*_listed(data, table.nominal)}
    names = _inputs(data, name, table, asks)
    if classes and table.task == "regression":
        raise InputError("decision trees predict classes; they cannot do --task=regression")
    classifies = table.task == "classification" or classes or name in nominal
    numeric = {n for n in names if n not in nominal and data.looks_numeric(n)}
    if table.task == "regression" or (not classifies and data.looks_numeric(name)):
        numeric.add(name)

    given = (word.strip().casefold() for entry in table.missing for word in entry.split(","))
    missing = frozenset(given) if asks else MISSING
    words = {n: None if n in numeric else missing for n in (*names, name)}
    if name not in numeric and data.looks_numeric(name):  # numbered classes, where NA is none
        words[name] = missing | MISSING
    elif name not in numeric | nominal and asks:
        doubts.ask_about_classes(data, name, missing)
    for each in (n for n in names if asks and n not in numeric and n not in nominal):
        doubts.ask_about_input(data, each, missing)

    def hint(column: str) -> str:
        others = f", or give {flag('nominal', column)} or {flag('ignore', column)}"
        return "; correct it" if column == name else f"; correct it{others}"

    frame = data.frame(words, hint)
    values = frame.values.pop()
    known = ~np.isnan(values) if name in numeric else values != ""
    if not known.any():
        raise InputError(f"{data.table.source}: the column {name!r} is empty")
    if not known.all():
        line = data.table.rows[int(known.argmin())][0]
        warn(f"left out {(~known).sum():,} rows without {name!r}, the first on line {line}")
    values, frame = values[known], frame._replace(names=names).rows(known)
    if name in numeric and (table.task or set(values) != {0, 1}):
        target = numeric_target(values)
    else:
        target = class_target(values.astype(int) if name in numeric else values)
    kinds = {"numbers": [n for n in names if n in numeric]}
    kinds["categories"] = [n for n in names if n not in numeric]
    inputs = "; ".join(f"{kind}: {', '.join(own):.300}" for kind, own in kinds.items() if own)
    labels = ", ".join(map(str, target.classes))
    what = f"{len(target.classes)} classes ({labels:.200})" if target.classes else "a number"
    read = f"{frame.height:,} rows; the target {name!r} is {what}; {inputs}"
    tell(f"{data.table.source}: {read}{data.table.omissions()}")
    named = [n for n in names if n in nominal]
    return TrainingTable(frame, target._replace(name=name), named, missing - {""})


def _inputs(data: Data, target: str, table: ConfigDict, asks: bool) -> list[str]:
    """The names of the columns that a model may read, in the order of its terminals."""
    if table.inputs:
        names = [name for name in _listed(data, table.inputs) if name != target]
    else:
        nameless = {f"column {i + 1}": line for i, line in data.table.beyond.items()}
        for name in (name for name in nameless if asks and name not in table.ignore):
            remedy = f"give it one, or give {flag('ignore', name)}"
            data.table.ask(nameless[name], f"{name} has no heading; {remedy}")
        left_out = {target, *_listed(data, (x for x in table.ignore if x not in nameless))}
        names = [name for name in data.table.header if name not in left_out]
    if not names:
        raise InputError(f"{data.table.source}: there is no column but the target")
    if len(names) > MAX_INPUTS:
        cause = f"it has {len(names):,} columns of inputs; a model may have {MAX_INPUTS:,}"
        raise data.table.error(data.table.header_line, cause)
    return [*dict.fromkeys(names)]


def _listed(data: Data, entries: Iterable[str]) -> list[str]:
    """Finds the columns that entries name. An entry is one name, or several between commas."""
    words = ([entry] if entry in data.places else entry.split(",") for entry in entries)
    return [data.named(word.strip()) for group in words for word in group]
