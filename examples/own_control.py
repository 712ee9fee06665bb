"""An environment of one's own, and a black-box policy to distil into a short formula.

    bertgp run --config=examples/own_control.py --workdir=runs/parking
    bertgp explain runs/parking --plugins=examples/own_control.py

Without the teacher among the plug-ins, the search maximises the return itself.
"""

import jax
import jax.numpy as jnp
import numpy as np

import bertgp_jax as bertgp


def reset(key):
    """A trolley's place and speed."""
    return jax.random.uniform(key, (2,), minval=-1, maxval=1)


def step(state, action):
    """It should come to rest at 0."""
    speed = state[1] + 0.1 * action[0]
    place = state[0] + 0.1 * speed
    return jnp.stack([place, speed]), -(place**2), False


def black_box(observation):
    """Any Python function will do, such as a trained network's `predict`."""
    return np.tanh(observation @ [[-2.0], [-1.5]])


def get_config():
    observations = {"PLACE": "from the stop", "SPEED": "in the same direction"}
    parking = bertgp.Environment("parking", reset, step, observations, [(-1, 1)], steps=50)
    plugins = parking, bertgp.Teacher("network", black_box)
    config = bertgp.get_config("knn_gp", {"plugins": plugins, "scenario": "parking"})
    config.population_size, config.trees.max_nodes = 200, 15
    return config
