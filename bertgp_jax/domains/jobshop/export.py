"""Exports a shop's two rules for another program."""

import json

from ml_collections import ConfigDict

from bertgp_jax.domains.jobshop.terminals.language import ROLES, language_of
from bertgp_jax.domains.jobshop.training.sources import load_scenario
from bertgp_jax.genomes.export import exported
from bertgp_jax.io.files import json_text
from bertgp_jax.runs.config.loading import checked

_TEMPLATES = {x: f"domains/jobshop/templates/{x}.txt" for x in ("python", "sympy", "latex")}


def export(
    routing: str, sequencing: str, format: str = "python", *, config: ConfigDict | None = None
) -> str:
    """Returns two rules as the text of a file.

    Args:
        routing: The routing rule's name or text.
        sequencing: The sequencing rule's name or text.
        format: `python`, `sympy`, `latex`, `graphviz` or `json`.
        config: Has any plug-ins that the rules use, and the shop for the named rule CT, which adds
            that shop's changeovers and transport. A `json` file keeps the name, so that it gives
            what CT gives on any shop.
    """
    config = checked(config)
    language = language_of(config.plugins)
    # Only a rule that depends on the floor needs the shop's files.
    on_a_floor = language_of(config.plugins, ("SET", "TRT")).read("routing", routing)
    is_named = on_a_floor != language.read("routing", routing)
    if is_named:
        language = language_of(config.plugins, load_scenario(config)[0].floor_terminals)
    rules = dict(zip(ROLES, language.read_pair((routing, sequencing)), strict=True))
    meanings = {terminal.name: terminal.meaning for terminal in language.terminals}
    text = exported(rules, meanings, format, language.functions, _TEMPLATES)
    if format == "json" and is_named:
        return json_text(json.loads(text) | {"routing": routing.strip()})
    return text
