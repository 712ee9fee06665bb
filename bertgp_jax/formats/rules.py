"""Rule files: a routing and a sequencing rule, as JSON or as two lines of text."""

import re
from pathlib import Path

from bertgp_jax.errors import InputError
from bertgp_jax.formats.files import read_text, versioned_json
from bertgp_jax.problems.scheduling import ROLES

FORMAT_VERSION = 1
MAX_BYTES = 10_000_000
_LINE = re.compile(r"(routing|sequencing)\b\s*[:=]?(.*)", re.IGNORECASE)


def read_rules(path: str | Path) -> tuple[str, str]:
    """The (routing, sequencing) pair of a rule file, or of a finished run's folder."""
    path = Path(path)
    if path.is_dir():
        if not (path / "result.json").exists():
            raise InputError(f"{path}: no result.json here; is it the folder of a finished run?")
        path /= "result.json"
    text = read_text(path, MAX_BYTES)
    is_json = text.lstrip().startswith("{")
    rules = versioned_json(text, path, FORMAT_VERSION) if is_json else _lines(text, path)
    for role in ROLES:
        if not isinstance(rules.get(role), str):
            raise InputError(f"{path}: it holds no {role} rule")
    return rules["routing"], rules["sequencing"]


def _lines(text: str, path: Path) -> dict[str, str]:
    rules: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        if not line or line.startswith("#"):
            continue
        match = _LINE.fullmatch(line)
        if match is None:
            raise InputError(f"{path}, line {number}: expected 'routing RULE' or 'sequencing RULE'")
        role = match[1].lower()
        if role in rules:
            raise InputError(f"{path}, line {number}: a second {role} rule")
        rules[role] = match[2].strip()
    return rules
