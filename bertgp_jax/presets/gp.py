"""Plain GP at the paper's settings. Every config key is here; docs/configs.md explains them."""

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder


def get_config(scenario: str = "HH") -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "generations": 50,
            "population_size": 50,
            "elites": 10,
            "tournament_size": 3,
            "instances": 2,
            "scenario": scenario,
            "objective": placeholder(str),
            "test_instances": placeholder(int),
            "batching": "auto",
            "checkpoint_seconds": 2.0,
            "plugins": (),
            "shop": {
                "times": placeholder(tuple),
                "due_factor": placeholder(tuple),
                "utilisation": placeholder(float),
                "jobs": placeholder(int),
            },
            "trees": {
                "terminals": placeholder(tuple),
                "functions": placeholder(tuple),
                "constants": placeholder(tuple),
                "max_depth": 8,
                "max_nodes": 255,
                "initial_depth": (1, 6),
                "mutation_depth": 4,
                "function_chance": 0.9,
            },
            "rates": {"crossover": 0.8, "mutation": 0.15, "reproduction": 0.05},
            "screening": {
                "surrogate": "none",
                "oversample": 3,
                "neighbours": 1,
                "radius": 0.0,
                "capacity": 1,
                "situations": 20,
                "reference_routing": "CT",
                "reference_sequencing": "SPT",
            },
            "guidance": {"utilisation": 0.0, "scores": "attention", "tree": "random", "layer": -1},
            "encoder": {
                "width": 32,
                "layers": 1,
                "heads": 8,
                "feed_forward": 64,
                "steps": 30,
                "batch_size": 20,
                "learning_rate": 0.01,
                "margin": 1.0,
                "variance_weight": 1.0,
            },
        }
    )
