"""Good rules that fit on a line each: small trees, a larger search, and a simplified champion."""

from ml_collections import ConfigDict

from bertgp_jax.presets import best

CONTROL_GENERATIONS = {"cartpole": 15, "mountain_car": 330, "mountain_car_continuous": 20}
CONTROL_GENERATIONS |= {"acrobot": 80, "pendulum": 60}
"""The generations that the preset gives each control task."""


def get_config(scenario: str = "HH") -> ConfigDict:
    """Returns the config of the search for short rules for a scenario."""
    config = best.get_config(scenario)
    config.generations = min(config.generations, 80)
    config.trees.max_nodes, config.trees.initial_depth = 13, (2, 4)
    config.simplify.tolerance = 0.01
    if scenario == "history":  # the named pairs, which that search starts from, must fit
        config.trees.max_nodes = 21
    if scenario == "arcs":
        config.trees.max_nodes, config.simplify.methods = 25, ("signs", "pruning")
    if scenario in CONTROL_GENERATIONS:
        _for_control(config, CONTROL_GENERATIONS[scenario])
    return config


def _for_control(config: ConfigDict, generations: int) -> None:
    """Adapts the config to a control task.

    Lexicase selection keeps policies that suit only some initial states, and small edits tune them.
    """
    config.population_size, config.generations, config.instances = 1000, generations, 24
    config.selection, config.screening.surrogate = "lexicase", "none"
    config.racing.mode = "off"
    config.trees.max_nodes, config.trees.constant_chance = 25, 0.3
    config.rates.update(mutation=0.2, reproduction=0.0)
    config.rates.update(nudge=0.2, point=0.05, insertion=0.05)
    config.simplify.tolerance = 0.002
