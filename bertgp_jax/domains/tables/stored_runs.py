"""The commands that take a table's run. Its rules know the inputs only as x0, x1, and so on."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from bertgp_jax.cli import rules
from bertgp_jax.cli.commands import Command, Outcome
from bertgp_jax.cli.configs import run_of
from bertgp_jax.domains.tables.models.store import IN_FOLDER, load_model
from bertgp_jax.errors import InputError
from bertgp_jax.genomes import parsing
from bertgp_jax.genomes.export import exported
from bertgp_jax.genomes.maths import FORMULA_FUNCTIONS
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.io.files import split_part
from bertgp_jax.runs.config.loading import flatten, with_overrides
from bertgp_jax.runs.store import folder
from bertgp_jax.runs.store.rule_files import read_rules

_SPLIT_KEYS = ("files.digest", "seed", "table.held_out")
"""The config keys that, with the columns, decide which rows were held out."""


def export(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Exports rules or a model. A run's model comes from its folder, so its table may be gone."""
    if arguments.model is not None:
        if rules.has_rules(arguments):
            raise InputError("give either rules or --model")
        return rules.write_export(arguments, load_model(arguments.model).export, arguments.model)
    if not (run := _run_of(arguments.rules)):
        return rules.export(arguments, overrides)
    point = split_part(arguments.rules)[1]
    model = load_model(f"{run}#{point}" if point else run)

    def text_of(kind: str) -> str:
        if kind != "json":
            return model.export(kind)
        meanings = {name: str(each) for name, each in model.schema.inputs.items()}
        primitives = Primitives(tuple(meanings), tuple(FORMULA_FUNCTIONS.values()))
        roles = folder.read_json(run / folder.RESULT)["roles"]
        own = (parsing.read(primitives, text) for text in read_rules(arguments.rules))
        return exported(dict(zip(roles, own, strict=True)), meanings, kind, primitives.functions)

    return rules.write_export(arguments, text_of, str(run / IN_FOLDER))


def on_its_own_rows(command: Command) -> Command:
    """Wraps a command, so that on a table's run it uses the run's columns and held-out rows."""

    def with_stored_split(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
        if not (run := _run_of(getattr(arguments, "folder", None) or arguments.rules)):
            return command(arguments, overrides)
        if getattr(arguments, "files", None):
            raise InputError(f"{run} is tested on its held-out rows; `predict` takes other tables")
        stored = flatten(folder.Record.load(run).config)
        own = {key: stored[key] for key in _SPLIT_KEYS}
        for key in own:
            if key in overrides and with_overrides(None, {key: overrides[key]})[key] != own[key]:
                raise InputError(
                    f"{run} was made with {key}={own[key]}; with another, the test would have rows "
                    "that it was trained on"
                )
        own["files.reader"] = stored.get("files.reader")
        own["table.inputs"] = [column.name for column in load_model(run).schema.columns]
        return command(arguments, overrides | own)

    return with_stored_split


def _run_of(rules: str | None) -> Path | None:
    """The folder, if these rules are a table's run, a point of its front, or its result."""
    run = run_of(rules)
    if run is None or not (run / IN_FOLDER).is_file():
        return None
    return run if flatten(folder.Record.load(run).config).get("table.target") else None
