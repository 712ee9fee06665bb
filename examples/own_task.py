"""A task of one's own: online bin packing, where a rule picks the bin for each arriving item.

bertgp run --config=examples/own_task.py --workdir=runs/packing
bertgp explain runs/packing --plugins=examples/own_task.py
"""

import jax
import jax.numpy as jnp

import bertgp_jax as bertgp


class BinPacking(bertgp.Simulation):
    """Bins hold 100. Among those that the item fits, the one with the lowest score takes it."""

    name, roles, objectives = "packing", ("placing",), ("bins",)
    terminals = {"ITEM": "the item's size", "ROOM": "the bin's free room", "AGE": "its number"}
    baselines = {"first fit": ["AGE"], "best fit": ["ROOM"]}

    items: int = bertgp.setting(60, "in an instance", 2, 1000)

    def sample(self, key):
        """One instance: the items' sizes."""
        return jax.random.randint(key, (self.items,), 10, 71).astype(float)

    def cost(self, sizes, rule):
        """The number of bins that are used."""
        numbers = jnp.arange(self.items, dtype=float)

        def place(room, item):
            offered = (room >= item) & (numbers <= (room < 100).sum())  # open bins, and a new one
            scores = jnp.nan_to_num(rule(ITEM=item, ROOM=room, AGE=numbers), nan=jnp.inf)
            best = jnp.where(offered, scores, jnp.inf).min()
            return room.at[(offered & (scores == best)).argmax()].add(-item), None

        room, _ = jax.lax.scan(place, jnp.full(self.items, 100.0), sizes)
        return (room < 100).sum()

    def situations(self, key):
        """Twenty typical decisions among six bins. KNN-GP and niching compare rules on them."""
        item_key, room_key = jax.random.split(key)
        item = jax.random.uniform(item_key, (20, 1), minval=10, maxval=70)
        room = jax.random.uniform(room_key, (20, 6), minval=item, maxval=100)
        return [{"ITEM": item, "ROOM": room, "AGE": jnp.arange(6.0)}]


def get_config():
    config = bertgp.get_config("knn_gp", {"plugins": (BinPacking,), "scenario": "packing"})
    config.generations, config.instances = 30, 20
    config.trees.max_nodes, config.trees.constants = 31, (0, 100)
    return config
