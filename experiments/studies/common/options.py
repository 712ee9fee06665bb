"""The options that every study takes, and the meaning of `--tiny`."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

import bertgp_jax
from experiments.studies.common.results import PUBLISHED, Results

TINY = {
    "population_size": 12,
    "elites": 2,
    "generations": 2,
    "instances": 2,
    "validation_instances": 0,
    "test_instances": 4,
    "batching": "map",
    "trees.max_nodes": 15,
    "trees.initial_depth": (1, 3),
    "simplify.methods": (),
    "simplify.tolerance": 0.0,
}
"""The settings of every run of a tiny study. Presets that differ only in these compile once."""


@dataclasses.dataclass(frozen=True)
class Options:
    """How a study is to be run.

    Attributes:
        workdir: The folder for its runs.
        tiny: Whether it is only tried out, at a size whose results mean nothing.
        data: Its input files or folder, if it needs any.
        learned: A CSV file of other methods' makespans, for the study `improve`.
    """

    workdir: Path
    tiny: bool = False
    data: Sequence[Path] = ()
    learned: Path | None = None

    @property
    def results(self) -> Results:
        """The study's CSV files. A tiny study has its own, so the published ones are safe."""
        return Results(self.workdir / "results" if self.tiny else PUBLISHED)

    def folder(self) -> Path:
        """Returns the one folder that was given as input."""
        if len(self.data) != 1 or not self.data[0].is_dir():
            raise bertgp_jax.InputError("this study needs the folder of its instances; see --help")
        return self.data[0].resolve()

    def config(self, name: str, settings: Mapping[str, Any] | None = None) -> ConfigDict:
        """Returns a preset with these settings, and with the `TINY` ones in a tiny study."""
        return bertgp_jax.get_config(name, {**(settings or {}), **(TINY if self.tiny else {})})
