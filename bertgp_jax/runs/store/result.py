"""The result of a run, and its file `result.json`."""

import contextlib
import csv
import dataclasses
import io
import math
from pathlib import Path
from typing import Any

from bertgp_jax.errors import InputError
from bertgp_jax.io.files import csv_text, read_text, typed
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.runs.store import checkpoint, folder
from bertgp_jax.runs.store.rule_files import FIRST_ROLES


@dataclasses.dataclass(frozen=True, kw_only=True)
class WithRules:
    """A base for results that hold rules.

    `rules` has an s-expression for each role. Each is an attribute too, such as `result.routing`.
    """

    rules: dict[str, str] = dataclasses.field(default_factory=dict)

    def __getattr__(self, role: str) -> str:
        if role not in vars(self).get("rules", ()):  # `self.rules` would recurse while unpickling
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {role!r}")
        return self.rules[role]

    def summary(self) -> dict[str, Any]:
        """Returns the fields for JSON, with each rule under the name of its role."""
        others = {k: v for k, v in vars(self).items() if k != "rules"}
        return {"roles": [*self.rules], **self.rules, **others}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Result(WithRules):
    """The result of a run: its best rules (the champion), their test results, and its cost.

    Attributes:
        test_objective: The champion's mean objective over the scenario's test set.
        named_rules: The mean test objective of each of the task's baselines.
        simulations: How many simulations training and selection used.
        seconds: The time taken, compilation and test included, summed over resumptions.
        compile_seconds: The part of `seconds` that was spent compiling or loading programs.
        history: The rows of metrics.csv, one for each generation. Their seconds exclude compiling.
        methods: The names of the methods that made up the search.
        out_of_time: Whether the time limit ended the run, after `generations`.
        stopped_early: Whether a method ended the run, as on finding an exact formula.
        unsimplified: The champion's rules by role before simplification, if there was any.
        members: The rules of an ensemble's members, whose sum is the champion.
        selected_terminals: The terminals that feature selection kept.
        front: The rows of front.csv, from a Pareto search.
        objectives: The objectives of a search on several. Each is a column of the front.
        hypervolume: The hypervolume of the front.
        verdict: On a history, how the rules did on the held-out weeks; see docs/training.md.
    """

    scenario: str
    objective: str
    test_objective: float
    test_instances: int
    named_rules: dict[str, float]
    seed: int
    generations: int
    simulations: int
    seconds: float
    compile_seconds: float = 0.0
    history: list[dict[str, Any]] = dataclasses.field(repr=False)
    methods: list[str] = dataclasses.field(default_factory=list)
    out_of_time: bool = False
    stopped_early: bool = False
    unsimplified: dict[str, str] | None = None
    members: list[dict[str, str]] = dataclasses.field(default_factory=list)
    selected_terminals: list[str] = dataclasses.field(default_factory=list)
    front: list[dict[str, Any]] = dataclasses.field(default_factory=list, repr=False)
    objectives: list[str] = dataclasses.field(default_factory=list)
    hypervolume: float | None = None
    verdict: dict[str, Any] | None = None

    @property
    def nodes(self) -> int:
        """The number of nodes in all the rules."""
        return len(" ".join(self.rules.values()).split())

    def completes(self, generations: int) -> bool:
        """Whether this is the final result of a run that is to have this many generations."""
        return self.out_of_time or self.stopped_early or self.generations == generations

    def summary(self) -> dict[str, Any]:
        """Returns the content of result.json."""
        content = {"format_version": folder.FORMAT_VERSION, **super().summary()}
        del content["history"]
        return content

    def save(self, workdir: Path) -> None:
        """Writes result.json in the run's folder."""
        folder.write_json(workdir / folder.RESULT, self.summary())

    @classmethod
    def load(cls, workdir: str | Path) -> "Result":
        """Reads the result in a finished run's folder, with its history."""
        path, what = Path(workdir) / folder.RESULT, "the result of a run"
        content = folder.read_json(path)
        roles = typed(content.get("roles", FIRST_ROLES), list[str], path, what)
        content["test_objective"] = unbounded(content.get("test_objective", ""))
        if isinstance(named := content.get("named_rules"), dict):
            content["named_rules"] = {name: unbounded(value) for name, value in named.items()}
        rules = {role: content.get(role) for role in roles}
        result = typed(content | {"rules": rules, "history": []}, cls, path, what)
        for each in (*result.front, *result.members, *filter(None, [result.unsimplified])):
            typed([each.get(role) for role in roles], list[str], path, what)
        for point in result.front:
            typed(point, _Point, path, what)
            typed([point.get(x, "") for x in result.objectives], list[float | None], path, what)
        history = _history(path.with_name(folder.METRICS), roles, result.generations)
        return dataclasses.replace(result, history=history[: result.generations + 1])


@dataclasses.dataclass
class _Point:
    point: int
    complexity: float
    test_objective: float | None


def _history(path: Path, roles: list[str], generations: int) -> list[dict[str, Any]]:
    """Reads metrics.csv, or rebuilds it from the checkpoint if it is missing."""
    if not path.exists() and (source := path.with_name(folder.CHECKPOINT)).exists():
        rows = checkpoint.progress_of(checkpoint.load(source)[1], roles, source).history
        with contextlib.suppress(InputError):  # a read-only folder still opens
            write_atomically(path, csv_text(rows))
        return rows
    try:
        checkpoint.check_rows(rows := _read_metrics(path, roles), roles, path)
        if not 0 <= generations < len(rows):
            raise InputError(f"{path}: it has {len(rows)} rows, for {generations} generations")
    except InputError as error:
        raise InputError(f"{error}; delete it to have it rebuilt from the checkpoint") from None
    return rows


def unbounded(value: Any) -> Any:
    """Restores infinity, which JSON holds as null."""
    return math.inf if value is None else value


def _read_metrics(path: Path, roles: list[str]) -> list[dict[str, Any]]:
    def value(column: str, cell: str) -> Any:
        if column in roles:
            return cell.removeprefix("'")
        return int(cell) if cell.lstrip("-").isdigit() else float(cell)

    reader = csv.DictReader(io.StringIO(text := read_text(path, 2_000_000_000)))
    if not text.endswith(("\n", "\r")):
        raise InputError(f"{path}: its last line is cut")
    try:
        return [{key: value(key, cell) for key, cell in row.items() if cell} for row in reader]
    except (ValueError, AttributeError, csv.Error):
        raise InputError(f"{path}, line {reader.line_num}: the file is damaged") from None
