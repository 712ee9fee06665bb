"""The file `recorded.json`, which holds a run that a user's own loop made."""

import dataclasses
from pathlib import Path
from typing import Any

from bertgp_jax.errors import InputError
from bertgp_jax.io.files import typed
from bertgp_jax.runs.store import folder
from bertgp_jax.runs.store.plugin_code import Code
from bertgp_jax.runs.store.result import Result, unbounded
from bertgp_jax.sweeps.store import Entry

FILE, FORMAT_VERSION = "recorded.json", 1
FOLDER = "runs/+recorded"
"""Where such runs lie in a sweep's folder. No method's folder has a `+` in its name."""
_WHAT = "a recorded run"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recorded:
    """The file's content. JSON holds a number that is not finite as null.

    Attributes:
        config: The keys that the test depends on, in dotted form.
        code: The digests of the plug-ins that the test depends on.
        rules: An s-expression for each role; none for a policy.
        curve: Rows with `generation`, `simulations`, `seconds` and any further numbers.
    """

    config: dict[str, Any]
    code: Code | None
    rules: dict[str, str]
    test_objective: float | None
    named_rules: dict[str, float | None]
    simulations: int
    seconds: float
    curve: list[dict[str, int | float | None]]

    def result(self, seed: int) -> Result:
        """The run as a `Result`, whose history is the curve."""
        history = [{name: unbounded(x) for name, x in point.items()} for point in self.curve]
        return Result(
            rules=self.rules,
            scenario=self.config["scenario"],
            objective=self.config["objective"],
            test_objective=unbounded(self.test_objective),
            test_instances=self.config["test_instances"],
            named_rules={k: unbounded(x) for k, x in self.named_rules.items()},
            seed=seed,
            generations=int(history[-1]["generation"]) if history else 0,
            simulations=self.simulations,
            seconds=self.seconds,
            history=history,
            methods=["your own loop"],
        )


@dataclasses.dataclass
class _Test:
    scenario: str
    objective: str
    test_instances: int
    plugins: list[str]


@dataclasses.dataclass
class _Point:
    generation: int
    simulations: int
    seconds: float


def is_recorded(entry: Entry) -> bool:
    """Whether a sweep's run came from `record`."""
    return entry.path.startswith(f"{FOLDER}/")


def save(path: Path, run: Recorded) -> None:
    """Writes the file in a run's folder."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot use it as a folder ({error.strerror})") from None
    folder.write_json(path / FILE, dataclasses.asdict(run), FORMAT_VERSION)


def load(path: Path) -> Recorded:
    """Reads the file in a run's folder."""
    run = typed(folder.read_json(path / FILE, FORMAT_VERSION), Recorded, path / FILE, _WHAT)
    typed((run.config, run.curve), tuple[_Test, list[_Point]], path / FILE, _WHAT)
    return run
