"""What one word of a unit stands for.

Pint tries every prefix and plural on every symbol, so `pcs` would be parsecs and `pins` picoinches.
Here words for things that are counted come first, and a rare or ambiguous reading is asked about.
"""

import functools
import re
from typing import Any

from bertgp_jax.errors import ask, warn

_OWN = {
    "count": "count cnt pc pce piece unit item part qty ea each no nr stk stück dozen doz",
    "points": "point pts score",
    "people": "people person pax head capita",
    "EUR": "eur euro",
    "USD": "usd dollar",
    "GBP": "gbp sterling",
    "JPY": "jpy yen",
}
"""Dimensions that physics lacks, each with its words in lower case. A final s may follow."""
_DIMENSIONS = {word: name for name, words in _OWN.items() for word in words.split()}
_UNKNOWN_TO_PINT = {"wk": "week", "wks": "week", "mo": "month", "kmh": "kph"}
_UNKNOWN_TO_PINT |= {"sqm": "m2", "sqft": "ft2", "cbm": "m3"}
_AMBIGUOUS = {
    "C": "degC or coulomb",
    "F": "degF or farad",
    "Nm": "N*m, nm or nautical_mile",
    "kNm": "kN*m",
    "M": "m, molar, or 1 for millions",
    "T": "tonne or tesla",
    "MT": "tonne or megatesla",
    "G": "gram, gauss or standard_gravity",
    "H": "hour or henry",
    "S": "second or siemens",
    "PS": "horsepower",
    "pH": "1 for a pure number",
    "pt": "pint or points",
    "ct": "count, carat or EUR",
    "kt": "knot or kilotonne",
    "mil": "thou, mile, or 1 for millions",
    "pa": "Pa or 1/year",
}
_TAKE_PREFIXES = (
    "meter gram second ampere kelvin mole liter metric_ton newton joule watt pascal bar volt ohm "
    "coulomb farad henry siemens tesla weber hertz calorie watt_hour ampere_hour volt_ampere "
    "electron_volt byte bit molar radian gray sievert becquerel lumen lux candela dalton poise "
    "stokes parsec year galileo torr meter_Hg meter_H2O"
)


def bases_of(word: str, as_pint: bool = False) -> dict[str, float]:
    """The exponents of the base dimensions in one word of a unit.

    `[word]`, or an unknown word, is a base dimension of its own.

    Args:
        word: Such as `km`, `m2` or `pcs`.
        as_pint: Take Pint's reading whatever it is, as runs stored with `files.reader` 1 did.
    """
    if word.startswith("["):
        return {word.strip("[]"): 1}
    if word in _AMBIGUOUS and not as_pint:
        ask(f"the unit {word!r} can mean several things; write {_AMBIGUOUS[word]}")
        return {word: 1}
    own = _DIMENSIONS.get(word.lower()) or _DIMENSIONS.get(word.lower().removesuffix("s"))
    if own and not as_pint:
        return {own: 1}
    if word in _UNKNOWN_TO_PINT and not as_pint:
        return bases_of(_UNKNOWN_TO_PINT[word])
    if readings := _registry().parse_unit_name(word):
        prefix, name, _ = readings[0]
        if not as_pint and not _is_everyday(word, prefix, name):
            ask(
                f"the unit {word!r} would be read as {prefix}{name}; write that if you mean it, a "
                f"product with * as in N*s, or [{word}] for a dimension of its own"
            )
        return {base.strip("[]"): x for base, x in _registry().get_dimensionality(word).items()}
    if power := re.fullmatch(r"(\D+)(\d)", word):  # m2
        return {base: int(power[2]) * x for base, x in bases_of(power[1], as_pint).items()}
    if as_pint or not (usual := _usual_spelling(word)):
        warn(f"{word!r} is no known unit, so it counts as a dimension of its own")
    elif word == f"{usual}s" and word.islower():  # kgs
        return bases_of(usual)
    else:
        ask(
            f"the unit {word!r} is unknown; write {usual} if you mean that, a product with * as in "
            f"N*s, or [{word}] for a dimension of its own"
        )
    return {word: 1}


@functools.cache
def _registry() -> Any:
    import pint  # slow to load

    return pint.UnitRegistry()


def _is_everyday(word: str, prefix: str, name: str) -> bool:
    """Whether Pint's reading is a usual one: no prefix on a unit that takes none, and no `Ns`."""
    if word.removesuffix("s") == prefix + name:
        return True
    if prefix and name not in _TAKE_PREFIXES.split():
        return False
    is_plural = (prefix, name, "") in _registry().parse_unit_name(word.removesuffix("s"))
    return not (word.endswith("s") and is_plural) or (word.islower() and len(word) > 2)


def _usual_spelling(word: str) -> str | None:
    """The everyday unit that differs only in its capitals or a final s, such as kg for `Kgs`."""
    for text in (word.removesuffix("s"), word.lower(), word.lower().removesuffix("s")):
        if any(_is_everyday(text, *x[:2]) for x in _registry().parse_unit_name(text)[:1]):
            return text
    for prefix, name, _ in sorted(_registry().parse_unit_name(word.lower(), case_sensitive=False)):
        if _is_everyday(word.lower(), prefix, name):
            return prefix + name
    return None
