"""Reads a column's unit from its heading, as in `time (min)`, `rate [pcs/h]` or `run_hours`."""

import functools
import re
from typing import NamedTuple

from bertgp_jax.io.dates import plain
from bertgp_jax.io.durations import seconds_in

_BRACKETED = re.compile(r"(.+?)\s*[(\[]([^()\[\]]*)[)\]]", re.DOTALL)
_RATIO = re.compile(r"(.*?) ?(?:/|\b(?:per|pro|je)\b) ?(.+)")
_COUNT = re.compile(
    r"x? ?([0-9]{1,3}(?:[,. ']000)+|[0-9]{1,9})? ?(hundred|thousand|dozen|k(?= |$))? ?(.*)"
)
_MULTIPLES = {"hundred": 100, "thousand": 1000, "k": 1000, "dozen": 12, None: 1}
_PIECES = re.compile(r"|(pc|pce|piece|part|unit|item|qty|ea|each|st|stk|stück)s?\.?")
_MASSES = re.compile(r"(kg|kilo|kilogram|g|gram|mg|t|ton|tonne|lb|pound|oz|ounce)s?\.?")
_GOODS = re.compile(r"(m|mm|cm|meter|metre|ft|m2|m3|l|litre|liter|sheet|box|boxes|pallet|roll)s?")
_LENGTHS = re.compile(r"(km|mi|mile|meter|metre|kilometer|kilometre|ft|feet)s?", re.IGNORECASE)
_NO_UNIT = re.compile(
    r"|-|optional|required|planned|plan|actual|total|est\.?|estimated|standard|priority|importance"
    r"|[0-9]+ ?(-|to|\.\.) ?[0-9]+|\[?hh?\]?:mm(:ss)?"
)


class Unit(NamedTuple):
    """The unit of a column.

    Attributes:
        kind: `time`, `unit_time` (a time for each lot), `rate` (lots in each time), `quantity`,
            `mass`, `none` or `unknown`.
        seconds: The length of its unit of time, if it has one.
        lot: The amount of goods that it refers to, such as 100 in `min/100 pcs`.
        goods: What that amount counts, such as `kg`. It is empty for pieces.
    """

    kind: str
    seconds: float | None = None
    lot: float = 1
    goods: str = ""


@functools.lru_cache(4096)  # finding the header tries each of the first rows, several times
def split_heading(name: str) -> tuple[str, str]:
    """Splits a heading into a name and a remark: the text in brackets, or a final known unit."""
    if found := _BRACKETED.fullmatch(plain(name)[:300]):
        return found[1], found[2]
    words = re.split(r"(?<=[a-z]{2})(?=[A-Z][a-z])|[\s_,]+|(?<=[a-z]{4})/(?=\w{1,7}$)", name[:200])
    for cut in range(max(len(words) - 5, 0), len(words)):
        remark = " ".join(words[cut:])
        if unit_of(remark).kind in ("time", "unit_time", "rate", "mass") or _LENGTHS.fullmatch(
            remark
        ):
            return re.sub(r"(?i) (in|/)$", "", " ".join(words[:cut])), remark
    return name, ""


@functools.lru_cache(4096)
def unit_of(remark: str) -> Unit:
    """Parses the remark of a heading, such as `min` or `pcs/h`, as a unit."""
    text = re.sub(r"^(in|decimal) ", "", " ".join(plain(remark).casefold().split()))
    if _NO_UNIT.fullmatch(text):
        return Unit("none")
    if seconds := seconds_in(text):
        return Unit("time", seconds)
    if ratio := _RATIO.fullmatch(text):
        top, bottom = ratio.groups()
        for kind, time, goods in (("unit_time", top, bottom), ("rate", bottom, top)):
            if (seconds := seconds_in(time)) and (amount := _amount(goods)):
                return amount._replace(kind=kind, seconds=seconds)
        per = None if top else _amount(bottom)  # "per 100", in the shop's own unit
        return per._replace(kind="unit_time") if per else Unit("unknown")
    if amount := _amount(text):
        return amount._replace(kind="mass") if _MASSES.fullmatch(amount.goods) else amount
    return Unit("unknown")


def _amount(text: str) -> Unit | None:
    found = _COUNT.fullmatch(text)
    if not found or not any(form.fullmatch(found[3]) for form in (_PIECES, _MASSES, _GOODS)):
        return None
    count = int(re.sub(r"\D", "", found[1] or "1")) * _MULTIPLES[found[2]]
    goods = "" if _PIECES.fullmatch(found[3]) else found[3].rstrip("s.")
    return Unit("quantity", None, count, goods) if count else None
