"""Rule files: a rule for each role, as JSON, as text, or in ECJ's `out.stat`."""

import re
from collections.abc import Sequence
from pathlib import Path

from bertgp_jax.errors import InputError
from bertgp_jax.genomes.export import FORMAT_VERSION
from bertgp_jax.io.files import read_text, split_part, typed, versioned_json

MAX_BYTES = 50_000_000
FIRST_ROLES = ("routing", "sequencing")
"""The roles of a file that names none: those of a job shop."""
_ECJ_HEADING = re.compile(r"^[ \t]*Best Individual( of Run)?:", re.MULTILINE)
_ECJ_TREE = re.compile(r"^[ \t]*Tree (\d+):((?:(?!\n[ \t]*\w[\w ]*:).)*)", re.MULTILINE | re.DOTALL)


def read_rules(path: str | Path, roles: Sequence[str] | None = None) -> tuple[str, ...]:
    """Reads the rules of a rule file or of a finished run's folder, as a text for each role.

    Args:
        path: The file or folder. `FOLDER#3` is the third point of the run's front.
        roles: The roles in order, unless the file names its own. The default is (routing,
            sequencing).
    """
    path, point = split_part(path)
    if path.is_dir():
        if not (path / "result.json").exists():
            raise InputError(f"{path}: no result.json here; is it the folder of a finished run?")
        path /= "result.json"
    text = "\n".join(read_text(path, MAX_BYTES).splitlines())
    if text.lstrip().startswith("{"):
        rules = versioned_json(text, path, FORMAT_VERSION)
        roles = typed(rules.get("roles", roles or FIRST_ROLES), list[str], path, "a rule file")
    else:
        roles = roles or FIRST_ROLES
        rules = (_ecj if "Tree 0:" in text else _lines)(text, path, roles)
    if point:
        front = rules.get("front")
        points = {str(i): row for i, row in enumerate(front, 1)} if isinstance(front, list) else {}
        if not isinstance(points.get(point), dict):
            raise InputError(f"{path}: no point {point!r} on its front of {len(points)}")
        rules = points[point]
    for role in roles:
        if not isinstance(rules.get(role), str):
            raise InputError(f"{path}: it holds no {role} rule")
    return tuple(rules[role] for role in roles)


def _lines(text: str, path: Path, roles: Sequence[str]) -> dict[str, str]:
    """Parses text that gives each role's name and then its rule, which may span lines."""
    rules: dict[str, str] = {}
    role, by_case = "", {name.lower(): name for name in roles}
    heading = re.compile(rf"({'|'.join(map(re.escape, roles))})\b\s*[:=]?(.*)", re.IGNORECASE)
    for number, full in enumerate(text.splitlines(), start=1):
        line = full.partition("#")[0].strip()
        if match := heading.fullmatch(line):
            role = by_case.get(match[1].lower(), match[1])
            if role in rules:
                raise InputError(f"{path}, line {number}: a second {role} rule")
            rules[role] = match[2].strip()
        elif line and not role:
            expected = " or ".join(f"'{name} RULE'" for name in roles)
            raise InputError(f"{path}, line {number}: expected {expected}")
        elif line:
            rules[role] = f"{rules[role]} {line}".lstrip()
    return rules


def _ecj(text: str, path: Path, roles: Sequence[str]) -> dict[str, str]:
    """Parses ECJ's last best individual: the run's, or an unfinished run's last generation's."""
    start = max((heading.end() for heading in _ECJ_HEADING.finditer(text)), default=0)
    trees = [(number, " ".join(rule.split())) for number, rule in _ECJ_TREE.findall(text, start)]
    if [number for number, _ in trees] == ["0"] * len(roles):  # a subpopulation for each role
        trees = [(str(number), rule) for number, (_, rule) in enumerate(trees)]
    numbered = {str(number): role for number, role in enumerate(roles[::-1])}  # as the GPJSS does
    if [number for number, _ in trees] != [*numbered]:
        line = text.count("\n", 0, start) + 1
        wanted = " and ".join(f"'Tree {number}:' ({role})" for number, role in numbered.items())
        raise InputError(
            f"{path}, line {line}: the best individual must have {wanted}, once each; it has "
            f"trees {[int(n[:9]) for n, _ in trees[:6]]}"
        )
    return {numbered[number]: rule for number, rule in trees}
