"""What a run found, and its file `result.json`."""

import csv
import dataclasses
import io
import math
from pathlib import Path
from typing import Any

from bertgp_jax.errors import InputError
from bertgp_jax.formats.files import read_text
from bertgp_jax.runs import folder


@dataclasses.dataclass(frozen=True, kw_only=True)
class Result:
    """The run's champion, and how it tests.

    Attributes:
        routing: An s-expression, as is `sequencing`.
        test_objective: The pair's mean objective over the scenario's test set.
        named_rules: The same for some pairs of named rules.
        simulations: Those that training and selection used.
        seconds: The time taken, compilation and test included, summed over resumptions.
        history: The rows of metrics.csv, one for each generation.
        out_of_time: Whether the time limit ended the run, after `generations`.
        unsimplified: The champion's rules by role, if it was then simplified.
        members: An ensemble's, whose sum was the champion.
        selected_terminals: Those that feature selection kept.
        front: The rows of front.csv, from a Pareto search; `hypervolume` is theirs.
    """

    routing: str
    sequencing: str
    scenario: str
    objective: str
    test_objective: float
    test_instances: int
    named_rules: dict[str, float]
    seed: int
    generations: int
    simulations: int
    seconds: float
    history: list[dict[str, Any]] = dataclasses.field(repr=False)
    out_of_time: bool = False
    unsimplified: dict[str, str] | None = None
    members: list[dict[str, str]] = dataclasses.field(default_factory=list)
    selected_terminals: list[str] = dataclasses.field(default_factory=list)
    front: list[dict[str, Any]] = dataclasses.field(default_factory=list, repr=False)
    hypervolume: float | None = None

    @property
    def nodes(self) -> int:
        """In both rules."""
        return len(f"{self.routing} {self.sequencing}".split())

    def completes(self, generations: int) -> bool:
        """Whether it is the last result of a run that is to have this many generations."""
        return self.out_of_time or self.generations == generations

    def summary(self) -> dict[str, Any]:
        """The content of result.json."""
        content = {"format_version": folder.FORMAT_VERSION, **vars(self)}
        del content["history"]
        return content

    def save(self, workdir: Path) -> None:
        folder.write_json(workdir / folder.RESULT, self.summary())

    @classmethod
    def load(cls, workdir: str | Path) -> "Result":
        """The result in a finished run's folder."""
        path = Path(workdir) / folder.RESULT
        content = folder.read_json(path)
        fields = [field for field in dataclasses.fields(cls) if field.name != "history"]
        names = [field.name for field in fields if field.name in content]
        required = (f.name for f in fields if f.default is f.default_factory)
        missing = [name for name in required if name not in content]
        if missing:
            raise InputError(f"{path}: it lacks {', '.join(missing)}")
        if content["test_objective"] is None:
            content["test_objective"] = math.inf
        history = _read_metrics(path.with_name(folder.METRICS))[: content["generations"] + 1]
        return cls(**{name: content[name] for name in names}, history=history)


def _read_metrics(path: Path) -> list[dict[str, Any]]:
    def value(column: str, cell: str) -> Any:
        if column in ("routing", "sequencing"):
            return cell
        return int(cell) if cell.lstrip("-").isdigit() else float(cell)

    reader = csv.DictReader(io.StringIO(read_text(path, 2_000_000_000)))
    try:
        return [{key: value(key, cell) for key, cell in row.items() if cell} for row in reader]
    except (ValueError, AttributeError, csv.Error):
        raise InputError(f"{path}, line {reader.line_num}: the file is damaged") from None
