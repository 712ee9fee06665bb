"""Reads Valencia's CARPLIB format. Its header's bound and total are not reliable, and not used."""

import re
from typing import NamedTuple

from bertgp_jax.domains.arcs.network import MAX_JUNCTIONS, Street
from bertgp_jax.errors import InputError

_NUMBER = r"([-+]?[0-9]{1,15}(?:\.[0-9]*)?)"
_STREET = re.compile(
    rf"\(\s*([0-9]{{1,9}})\s*,\s*([0-9]{{1,9}})\s*\)\s*coste\s+{_NUMBER}(?:\s+demanda\s+{_NUMBER})?",
    re.IGNORECASE,
)
_KEYWORD = re.compile(r"([A-Z_]+)\s*:\s*(.*)", re.IGNORECASE)
_COUNTS = ("VERTICES", "ARISTAS_REQ", "ARISTAS_NOREQ", "VEHICULOS", "DEPOSITO")


class Listing(NamedTuple):
    """What a file says of a network. A table of streets says nothing of its fleet."""

    names: list[str]
    streets: list[Street]
    depot: str | None = None
    vehicles: int | None = None
    capacity: float | None = None


def is_carplib(text: str) -> bool:
    return bool(re.search(r"^[ \t]*(VERTICES|ARISTAS_REQ)[ \t]*:", text[:10_000], re.I | re.M))


def read_carplib(text: str, source: str) -> Listing:
    facts: dict[str, float] = {}
    streets, required = [], 0
    for line, words in enumerate(map(str.strip, text.splitlines()), start=1):
        if street := _STREET.fullmatch(words):
            start, end, cost, demand = street.groups()
            streets.append(
                Street(int(start) - 1, int(end) - 1, float(cost), float(demand or 0), line)
            )
            required += demand is not None
            if demand is not None and not float(demand):
                raise InputError(f"{source}, line {line}: a required street needs a demand above 0")
        elif fact := _KEYWORD.fullmatch(words):
            if (key := fact[1].upper()) in facts:
                raise InputError(f"{source}, line {line}: a second {key}")
            if key in (*_COUNTS, "CAPACIDAD"):
                if not re.fullmatch("[0-9]{1,9}" if key in _COUNTS else _NUMBER, fact[2]):
                    raise InputError(f"{source}, line {line}: {key} must be a number")
                facts[key] = float(fact[2])
        elif words.strip("\x1a") and not words.startswith("#") and words.upper() != "END":
            expected = "expected 'KEYWORD : value' or '( 1, 2) coste 3 demanda 4'"
            raise InputError(f"{source}, line {line}: {expected}, not {words[:60]!r}")
    for key in (key for key in (*_COUNTS, "CAPACIDAD") if key not in facts):
        raise InputError(f"{source}: it lacks {key}; is the file whole?")
    junctions, wanted, others, vehicles, depot = (int(facts[key]) for key in _COUNTS)
    if (required, len(streets) - required) != (wanted, others):
        raise InputError(
            f"{source}: it announces {wanted} required streets and {others} others, but lists "
            f"{required} and {len(streets) - required}"
        )
    if junctions > MAX_JUNCTIONS:
        raise InputError(f"{source}: it may have {MAX_JUNCTIONS:,} junctions at most")
    for each in (x for x in streets if min(x[:2]) < 0 or max(x[:2]) >= junctions):
        raise InputError(f"{source}, line {each.line}: the junctions are numbered 1 to {junctions}")
    names = [str(number + 1) for number in range(junctions)]
    return Listing(names, streets, str(depot), vehicles, facts["CAPACIDAD"])
