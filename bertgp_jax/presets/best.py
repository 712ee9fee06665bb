"""The best rules that a minute or two can find: a large search, validated and simplified."""

from ml_collections import ConfigDict

from bertgp_jax.presets import knn_gp


def get_config(scenario: str = "HH") -> ConfigDict:
    """Returns the config of the large search for a scenario."""
    config = knn_gp.get_config(scenario)
    config.population_size, config.generations, config.instances = 400, 120, 16
    config.validation_instances = 1000
    config.trees.max_nodes = 41
    config.simplify.methods, config.simplify.tolerance = ("signs", "pruning"), 0.001
    config.racing.mode = "auto"
    if scenario == "large":  # its simulations take over a hundred times as long
        config.population_size, config.generations, config.instances = 200, 50, 1
        config.validation_instances, config.racing.pieces = 4, 4
    if scenario == "arcs":  # tournaments settle too early there
        config.selection, config.screening.situations = "lexicase", 60
        config.racing.mode = "off"
        config.rates.update(mutation=0.3, reproduction=0.0)
        config.rates.update(insertion=0.08, point=0.07)
        config.population_size, config.generations, config.validation_instances = 500, 80, 500
        config.trees.max_nodes, config.trees.initial_depth = 63, (2, 5)
        config.simplify.methods = ("signs",)
    return config
