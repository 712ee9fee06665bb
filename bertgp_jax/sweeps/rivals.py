"""The rules that a report shows beside the methods: the task's named ones, and any given ones."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from bertgp_jax.errors import InputError, warn
from bertgp_jax.runs.store.rule_files import read_rules
from bertgp_jax.sweeps.finished import Finished
from bertgp_jax.sweeps.testing import Tester, parts_of_task
from bertgp_jax.tasks.abilities import HasHandMadeRules

Given = Mapping[str, Sequence[str] | str | Path]
"""Rules by label: a name or a text for each role, or a rule file."""


class Rival(NamedTuple):
    """A fixed rule's test result on one problem."""

    label: str
    problem: str
    value: float
    is_hand_made: bool


def named_rules(runs: Sequence[Finished]) -> list[Rival]:
    """The task's hand-made rules, on each problem whose runs all had one test set."""
    values: dict[tuple[str, str], set[str]] = {}
    found = {}
    for run in runs:
        for label, value in run.result.named_rules.items():
            values.setdefault((label, run.problem), set()).add(f"{value:.6g}")
            found[label, run.problem] = Rival(label, run.problem, value, True)
    return [rival for cell, rival in found.items() if len(values[cell]) == 1]


def best_hand_made(rivals: Sequence[Rival]) -> dict[str, Rival]:
    """The hand-made rule with the lowest test result, by problem."""
    best: dict[str, Rival] = {}
    for rival in sorted((x for x in rivals if x.is_hand_made), key=lambda x: x.value):
        best.setdefault(rival.problem, rival)
    return best


def given_rules(
    tester: Tester, as_run: list[Finished], finished: list[Finished], stored: Given, asked: Given
) -> list[Rival]:
    """Tests given rules on each problem.

    Args:
        tester: That of the sweep's folder.
        as_run: The runs, with the axes that the sweep gave them.
        finished: The same runs, with the report's axes.
        stored: The sweep's own rules. One that cannot be tested leaves a gap.
        asked: The report's. One that cannot be tested raises `InputError`.
    """
    rivals: list[Rival] = []
    cells: dict[str, list[Finished]] = {}
    for run, moved in zip(as_run, finished, strict=True):
        cells.setdefault(moved.problem, []).append(run)
    for problem, runs in cells.items():
        setup, texts = None, {}
        for label, given in {**stored, **asked}.items():
            try:
                if len({run.problem for run in runs}) > 1:
                    raise InputError("its methods were tested on different scenarios")
                setup = setup or tester.setup(min(runs, key=lambda x: len(parts_of_task(x))), {})
                own = (
                    read_rules(given, setup.task.roles) if isinstance(given, str | Path) else given
                )
                setup.task.read(own)
                texts[label] = own
            except InputError as error:
                if label in asked:
                    raise InputError(f"the rule {label} on {problem}: {error}") from None
                warn(f"a rule of the sweep is left out: {error}")
        if setup and texts:
            task, values = setup.task, tester.means(setup, [*texts.values()])
            for (label, own), value in zip(texts.items(), values, strict=True):
                is_hand_made = isinstance(task, HasHandMadeRules) and task.is_hand_made(own)
                rivals.append(Rival(label, problem, value, is_hand_made))
    return rivals
