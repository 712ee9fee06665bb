"""Runs a study, records its results in experiments/results, and prints its tables.

    python -m experiments.studies paper            # the whole study; it resumes if interrupted
    python -m experiments.studies paper --table    # only the tables, from the recorded results
    python -m experiments.studies paper --tiny     # a quick trial, which records in its own folder
    python -m experiments.studies paper --help     # what it measures, and its parts

A study is a module with the names of its `PARTS`, a function `run(part, options)` that records
one part, and a function `table(options)` that gives the tables as text.
"""

import argparse
import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bertgp_jax import InputError
from experiments.studies.common.options import Options

STUDIES = {
    "paper": "the paper's Table 1, and KNN-GP's settings",
    "gain": "what attention gains over KNN-GP, on 200 seeds",
    "attention": "whether attention marks the nodes that matter",
    "encoder": "the encoder's accuracy at other sizes and settings",
    "beyond": "the preset `best`, a tuned KNN-GP, and the paper's open problems",
    "learners": "the examples of multitask GP and of a transformer policy",
    "guidance": "guidance by signed node scores",
    "foresight": "the extended terminals, and rollouts",
    "teaching": "rollouts as a teacher of evolution",
    "ablation": "the effect of each extended terminal",
    "explainable": "the methods for readable rules",
    "brandimarte": "evolved rules on Brandimarte's instances",
    "general": "one pair of rules for any shop",
    "history": "training on a history of orders, and its verdict",
    "improve": "the planner's local search beside CP-SAT",
    "arcs": "arc routing",
    "control": "control policies, tested in Gymnasium",
    "tables": "models of tables beside their peers",
}
_COMMAND = "python -m experiments.studies"
_AS_WRITTEN = argparse.RawDescriptionHelpFormatter


def _choose_study(argv: Sequence[str] | None) -> argparse.Namespace:
    listed = "\n".join(f"  {name:13}{summary}" for name, summary in STUDIES.items())
    parser = argparse.ArgumentParser(
        _COMMAND, description=__doc__, epilog=f"studies:\n{listed}", formatter_class=_AS_WRITTEN
    )
    parser.add_argument("name", choices=STUDIES, metavar="NAME", help="the study")
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="see NAME --help")
    return parser.parse_args(argv)


def _parser_for(name: str, study: Any) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"{_COMMAND} {name}", description=study.__doc__, formatter_class=_AS_WRITTEN
    )
    parser.add_argument("data", nargs="*", type=Path, help="its input, if it needs any")
    parser.add_argument("--workdir", type=Path, help=f"for its runs; runs/studies/{name} if unset")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=[*study.PARTS],
        default=study.PARTS,
        metavar="PART",
        help="run just these parts, and keep the others' results: %(choices)s",
    )
    parser.add_argument("--table", action="store_true", help="run nothing; print the tables")
    parser.add_argument("--tiny", action="store_true", help="try the study at a tiny size")
    parser.add_argument("--learned", type=Path, help="for `improve`: other methods' makespans")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the study that the command line names."""
    chosen = _choose_study(argv)
    study = importlib.import_module(f"experiments.studies.{chosen.name}")
    parser = _parser_for(chosen.name, study)
    flags = parser.parse_args(chosen.flags)
    usual = Path("runs/studies", f"{chosen.name}-tiny" if flags.tiny else chosen.name)
    options = Options(flags.workdir or usual, flags.tiny, flags.data, flags.learned)
    try:
        if not flags.table:
            for part in flags.only:
                study.run(part, options)
        print(study.table(options) or "No results are recorded yet.")
    except (InputError, FileNotFoundError) as error:
        parser.exit(2, f"{parser.prog}: error: {error}\n")


if __name__ == "__main__":
    main()
