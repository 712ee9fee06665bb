"""Chooses a command's config: the one that `--config` names, or that of the rules' own run."""

from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from bertgp_jax.errors import InputError
from bertgp_jax.io.files import split_part
from bertgp_jax.runs.config.keys import all_keys
from bertgp_jax.runs.config.loading import PRESETS, flatten, get_config, split_name
from bertgp_jax.runs.config.registry import task_class
from bertgp_jax.runs.store import folder
from bertgp_jax.runs.store.rule_files import FIRST_ROLES

SPLIT_KEYS = ("files.train", "files.validation", "files.test")
"""The keys that name the files of each split."""
_HISTORY = "files.history"
_FILLED_IN = ("test_instances", "trees.terminals")
"""The keys that a run fills in from its instances."""


def run_of(rules: str | None) -> Path | None:
    """Returns the folder of the finished run that `--rules` names, or None for other rules.

    The flag may name the folder or its result.json, with or without a point such as `#3`.
    """
    if not rules:
        return None
    path = split_part(rules)[0]
    run = path.parent if path.name == folder.RESULT else path
    is_a_run = (run / folder.RESULT).is_file() and (run / folder.CONFIG).is_file()
    return run if is_a_run else None


def config_for_rules(
    arguments: Namespace, overrides: dict[str, Any], needs_its_test: bool = True
) -> ConfigDict:
    """Returns the config that `--config` names, or else that of the rules' run, or else `gp`.

    Args:
        arguments: The flags, with `--plugins` among them.
        overrides: New values by dotted key.
        needs_its_test: Whether the command uses the run's test set. If not, the config serves only
            to parse the rules, and a shop's rules need nothing of their run.
    """
    run = run_as_config(arguments) if arguments.config else run_of(arguments.rules)
    if run and not arguments.config and not needs_its_test and _is_of_a_shop(run):
        run = None
    if arguments.plugins:
        overrides = overrides | {"plugins": get_config(arguments.plugins).plugins}
    if run is None:
        return get_config(arguments.config or "gp", overrides)
    if folder.Record.load(run).config.get("plugins") and not arguments.plugins:
        raise InputError(
            f"{run}: the run had plug-ins, and a folder holds no code. Name the config file that "
            "defines them with --plugins=FILE"
        )
    own = folder.stored_config(run, {k: x for k, x in overrides.items() if k == "plugins"})
    return folder.stored_config(run, _reset_settings(own, overrides) | overrides)


def run_as_config(arguments: Namespace) -> Path | None:
    """Returns the run's folder that `--config` names, or None if it names a preset or a file."""
    name = arguments.config
    if name and split_name(name)[0] not in PRESETS and Path(name, folder.CONFIG).is_file():
        return Path(name)
    return None


def _is_of_a_shop(run: Path) -> bool:
    return folder.read_json(run / folder.RESULT).get("roles", [*FIRST_ROLES]) == [*FIRST_ROLES]


def _reset_settings(own: ConfigDict, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the defaults of the run's settings that describe instances which the flags
    replace."""
    stored, keys, task = flatten(own), all_keys(own.plugins), task_class(own)
    files = [key for key in keys if key.startswith("files.")]
    named = [key for key in (*SPLIT_KEYS, _HISTORY) if overrides.get(key)]
    has_other_files = any(_differs(overrides[key], stored[key]) for key in named)
    # Other files get the current reader, even if the run's own were read by version 1.
    dropped = ["files.reader"] if has_other_files else []
    if any(key in overrides for key in (*files, *task.config_keys())):
        dropped += ["files.digest"]  # it stands for the files as the run read them
    if overrides.get("scenario", own.scenario) != own.scenario:
        dropped += [*files, *task.config_keys(), *_FILLED_IN]
    elif task.on_files and has_other_files:
        dropped += ["scenario", *_FILLED_IN]
        if bool(stored[_HISTORY]) != (_HISTORY in named) or not any(map(stored.get, SPLIT_KEYS)):
            dropped += [*SPLIT_KEYS, _HISTORY, *task.config_keys()]
    return {key: keys[key].default for key in dropped}


def _differs(given: Any, stored: Any) -> bool:
    return (tuple(given) if isinstance(given, list) else given) != stored
