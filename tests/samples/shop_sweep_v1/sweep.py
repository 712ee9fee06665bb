import bertgp_jax as bertgp


def get_config():
    settings = {"files.train": ("train.csv",), "files.test": ("test.csv",), "generations": 1}
    settings |= {"population_size": 4, "elites": 1, "trees.max_nodes": 7}
    settings |= {"plugins": (bertgp.Terminal("TWICE", lambda c: 2 * c.time),)}
    return bertgp.Sweep(methods={"gp": "gp"}, seeds=1, settings=settings, curve_every=0)
