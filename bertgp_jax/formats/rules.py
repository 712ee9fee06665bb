"""Rule files: a routing and a sequencing rule, as JSON, as text, or in ECJ's `out.stat`."""

import re
from pathlib import Path

from bertgp_jax.errors import InputError
from bertgp_jax.formats.files import read_text, split_part, versioned_json
from bertgp_jax.problems.scheduling import ROLES

FORMAT_VERSION = 1
MAX_BYTES = 50_000_000
_LINE = re.compile(r"(routing|sequencing)\b\s*[:=]?(.*)", re.IGNORECASE)
_ECJ_HEADING = re.compile(r"^[ \t]*Best Individual( of Run)?:", re.MULTILINE)
_ECJ_TREE = re.compile(r"^[ \t]*Tree (\d+):((?:(?!\n[ \t]*\w[\w ]*:).)*)", re.MULTILINE | re.DOTALL)


def read_rules(path: str | Path) -> tuple[str, str]:
    """The (routing, sequencing) pair of a rule file, or of a finished run's folder.

    `FOLDER#3` is the third point of the run's front.
    """
    path, point = split_part(path)
    if path.is_dir():
        if not (path / "result.json").exists():
            raise InputError(f"{path}: no result.json here; is it the folder of a finished run?")
        path /= "result.json"
    text = "\n".join(read_text(path, MAX_BYTES).splitlines())
    if text.lstrip().startswith("{"):
        rules = versioned_json(text, path, FORMAT_VERSION)
    else:
        rules = _ecj(text, path) if "Tree 0:" in text else _lines(text, path)
    if point:
        front = rules.get("front")
        points = {str(i): row for i, row in enumerate(front, 1)} if isinstance(front, list) else {}
        if not isinstance(points.get(point), dict):
            raise InputError(f"{path}: no point {point!r} on its front of {len(points)}")
        rules = points[point]
    for role in ROLES:
        if not isinstance(rules.get(role), str):
            raise InputError(f"{path}: it holds no {role} rule")
    return rules["routing"], rules["sequencing"]


def _lines(text: str, path: Path) -> dict[str, str]:
    """Each role's name and then its rule, which may go on over several lines."""
    rules: dict[str, str] = {}
    role = ""
    for number, full in enumerate(text.splitlines(), start=1):
        line = full.partition("#")[0].strip()
        match = _LINE.fullmatch(line)
        if match:
            role = match[1].lower()
            if role in rules:
                raise InputError(f"{path}, line {number}: a second {role} rule")
            rules[role] = match[2].strip()
        elif line and not role:
            raise InputError(f"{path}, line {number}: expected 'routing RULE' or 'sequencing RULE'")
        elif line:
            rules[role] = f"{rules[role]} {line}".lstrip()
    return rules


def _ecj(text: str, path: Path) -> dict[str, str]:
    """The last best individual: that of the run, or of an unfinished run's last generation."""
    start = max((heading.end() for heading in _ECJ_HEADING.finditer(text)), default=0)
    trees = [(number, " ".join(rule.split())) for number, rule in _ECJ_TREE.findall(text, start)]
    if [number for number, _ in trees] != ["0", "1"]:
        line = text.count("\n", 0, start) + 1
        raise InputError(
            f"{path}, line {line}: the best individual must have 'Tree 0:' (sequencing) and "
            f"'Tree 1:' (routing), once each; it has trees {[int(n[:9]) for n, _ in trees[:6]]}"
        )
    return {"sequencing": trees[0][1], "routing": trees[1][1]}
