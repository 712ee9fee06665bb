"""The example of docs/extending.md at 2dc8ca9. Never edit it."""

import bertgp_jax as bertgp
from bertgp_jax.evolution.breeding import breed, mixture, with_elites
from bertgp_jax.evolution.selection import tournament
from bertgp_jax.methods.attention import guided, guided_crossover, guided_mutation
from bertgp_jax.runs.build import build_algorithm
from bertgp_jax.runs.setup import resolve

config = bertgp.get_config("gp:HH", {"generations": 10})
setup = resolve(config)
vary = mixture([guided_crossover(setup.space), guided_mutation(setup.space)], [0.8, 0.2])
breeder = guided(breed(tournament(3), vary), lambda key, genomes: -1.0 * genomes.depths)
algorithm = build_algorithm(setup, with_elites(breeder, 10))
print(bertgp.run(config, algorithm=algorithm).test_objective)
