"""Reads Valencia's CARPLIB format, in Spanish or English.

Its header's bound and total are not reliable, and not used.
"""

import re

from bertgp_jax.domains.arcs.network import MAX_JUNCTIONS, Listing, Street
from bertgp_jax.errors import InputError

_NUMBER = r"([-+]?[0-9]{1,15}(?:\.[0-9]*)?)"
_STREET = re.compile(
    rf"\(\s*([0-9]{{1,9}})\s*,\s*([0-9]{{1,9}})\s*\)\s*coste?\s+{_NUMBER}"
    rf"(?:\s+demanda?\s+{_NUMBER})?",
    re.IGNORECASE,
)
_PLAIN_STREET = re.compile(rf"([0-9]{{1,9}})\s+([0-9]{{1,9}})\s+{_NUMBER}\s+{_NUMBER}")
_PASSED_OVER = re.compile(r"\x1a*|#.*|END|NODES\s+COST\s+DEMAND", re.IGNORECASE)
_KEYWORD = re.compile(r"([A-Z_][A-Z_ -]{0,60}):\s*(.*)", re.IGNORECASE)
_COUNTS = ("VERTICES", "ARISTAS_REQ", "ARISTAS_NOREQ", "VEHICULOS", "DEPOSITO")
_ENGLISH = {
    "REQUIRED_EDGES": "ARISTAS_REQ",
    "NON_REQUIRED_EDGES": "ARISTAS_NOREQ",
    "VEHICLES": "VEHICULOS",
    "DEPOT": "DEPOSITO",
    "CAPACITY": "CAPACIDAD",
}
_MIXED = re.compile(r"^[ \t]*#(Nodes|Arcs|Required [NEA])[ \t]*:", re.IGNORECASE | re.MULTILINE)


def is_carplib(text: str) -> bool:
    """Whether text is a benchmark's file and not a table. Mixed routing formats count too."""
    usual = re.search(r"^[ \t]*(VERTICES|ARISTAS_REQ)[ \t]*:", text[:10_000], re.I | re.M)
    return bool(usual) or len(_MIXED.findall(text[:10_000])) > 2


def read_carplib(text: str, source: str) -> Listing:
    """Parses a CARPLIB file, and checks it against its header. `source` names it in errors."""
    if len(_MIXED.findall(text[:10_000])) > 2:
        raise InputError(
            f"{source}: this is the format of mixed general routing (NEARP, MCGRP), which is not "
            "read: demands at junctions and separate costs of serving are not modelled. List its "
            "edges and arcs in a table with the columns from,to,cost,demand,oneway"
        )
    facts: dict[str, float] = {}
    streets, required = [], 0
    for line, words in enumerate(map(str.strip, text.splitlines()), start=1):
        if street := _STREET.fullmatch(words) or _PLAIN_STREET.fullmatch(words):
            start, end, cost, demand = street.groups()
            streets.append(
                Street(int(start) - 1, int(end) - 1, float(cost), float(demand or 0), line)
            )
            required += streets[-1].demand != 0
            if street.re is _STREET and demand is not None and not float(demand):
                raise InputError(f"{source}, line {line}: a required street needs a demand above 0")
        elif fact := _KEYWORD.fullmatch(words):
            name = fact[1].strip().upper()
            if (key := _ENGLISH.get(re.sub("[ -]+", "_", name), name)) in facts:
                raise InputError(f"{source}, line {line}: a second {name}")
            if key in (*_COUNTS, "CAPACIDAD"):
                if not re.fullmatch("[0-9]{1,9}" if key in _COUNTS else _NUMBER, fact[2]):
                    raise InputError(f"{source}, line {line}: {name} must be a number")
                facts[key] = float(fact[2])
        elif not _PASSED_OVER.fullmatch(words):
            expected = "expected 'KEYWORD : value' or '( 1, 2) coste 3 demanda 4'"
            raise InputError(f"{source}, line {line}: {expected}, not {words[:60]!r}")
    if absent := [key for key in (*_COUNTS, "CAPACIDAD") if key not in facts]:
        english = "".join(f" (or {name})" for name, own in _ENGLISH.items() if own == absent[0])
        raise InputError(f"{source}: it lacks {absent[0]}{english}; is the file whole?")
    junctions, wanted, others, vehicles, depot = (int(facts[key]) for key in _COUNTS)
    if (required, len(streets) - required) != (wanted, others):
        raise InputError(
            f"{source}: it announces {wanted} required streets and {others} others, but lists "
            f"{required} and {len(streets) - required}"
        )
    if junctions > MAX_JUNCTIONS:
        raise InputError(f"{source}: it may have {MAX_JUNCTIONS:,} junctions at most")
    if strays := [x.line for x in streets if min(x[:2]) < 0 or max(x[:2]) >= junctions]:
        raise InputError(f"{source}, line {strays[0]}: the junctions are numbered 1 to {junctions}")
    names = [str(number + 1) for number in range(junctions)]
    return Listing(names, streets, str(depot), vehicles, facts["CAPACIDAD"])
