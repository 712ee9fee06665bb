"""Questions to the user about a table's text columns, where a guess would change the model."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from bertgp_jax.domains.tables.data.columns import MAX_CATEGORIES, MISSING
from bertgp_jax.domains.tables.data.reading import Data
from bertgp_jax.errors import flag
from bertgp_jax.io.cells import first_lines, identifier, name_key

_QUANTITY = re.compile(r"[-+]?[0-9][0-9.,]* ?([^\W\d_°][^\s\d]{0,9}[23]?|°[CF]?)")
_FEW = 5
"""Up to this many distinct amounts, such as `36 months` and `60 months`, do well as categories."""


def ask_about_input(data: Data, name: str, missing: Collection[str]) -> None:
    """Asks about a text column that holds amounts, very many values, or near spellings.

    A column with a new value in most rows holds ids, and is left out without a question.
    """
    lines, cells = _labels(data, name, missing), len(data.table.rows)
    choices = f"{flag('nominal', name)} to take them as categories, or {flag('ignore', name)}"
    amounts = {label: found[1] for label in lines if (found := _QUANTITY.fullmatch(label))}
    unit, count = max(Counter(amounts.values()).items(), key=lambda x: x[1], default=("", 0))
    if count > max(_FEW, len(lines) / 2):
        first = next(label for label, own in amounts.items() if own == unit)
        cause = f"the column {name!r} holds amounts such as {first!r}, which are read as text"
        remedy = f"Take the unit out of the cells; or give {choices}"
        data.table.ask(lines[first], f"{cause}. {remedy}")
    elif MAX_CATEGORIES < len(lines) <= cells / 2:
        cause = (
            f"the column {name!r} has {len(lines):,} values, more than the usual {MAX_CATEGORIES}"
        )
        data.table.ask(data.table.header_line, f"{cause}. Give {choices}")
    elif len(lines) <= MAX_CATEGORIES:
        ask_about_spellings(data, name, missing)


def ask_about_classes(data: Data, name: str, missing: Collection[str]) -> None:
    """Asks about a text target's classes that look like missing values, or like each other.

    `NA` is a class like any other, as in North America or Namibia.
    """
    for label, line in _labels(data, name, missing).items():
        if label.casefold() in MISSING - {"na"}:
            remedy = f"{flag('missing', label)} to leave its rows out, or {flag('nominal', name)}"
            cause = f"is {label!r} a class of {name!r}? Give {remedy} to keep it"
            data.table.ask(line, cause)
    ask_about_spellings(data, name, missing)


def ask_about_spellings(
    data: Data, name: str, missing: Collection[str], known: Iterable[str] = ()
) -> None:
    """Asks about values that differ only slightly from each other, or from a model's `known`.

    `Red` and `red` are likely one value, but `AA` and `Aa` may be two.
    """
    lines, known = _labels(data, name, missing), {*known}
    first = {name_key(label): label for label in sorted(known)}
    for label, line in lines.items():
        if label not in known and (other := first.setdefault(name_key(label), label)) != label:
            origin = "of the model" if other in known else f"of line {lines[other]}"
            cause = f"{label!r:.60} in column {name!r} is nearly the {other!r:.60} {origin}"
            remedy = f"Spell them alike, or give {flag('nominal', name)} to keep them apart"
            data.table.ask(line, f"{cause}. {remedy}")


def _labels(data: Data, name: str, missing: Collection[str]) -> dict[str, int]:
    """The column's distinct values, each with its first line."""
    distinct = first_lines(data.cells(name, missing))
    return first_lines((line, identifier(cell)) for cell, line in distinct.items())
