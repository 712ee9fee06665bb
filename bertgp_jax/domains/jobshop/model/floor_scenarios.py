"""Gives any generated shop random breakdowns, changeovers and transport."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bertgp_jax.backend import streams
from bertgp_jax.backend.indexing import pick
from bertgp_jax.domains.jobshop.instance import Instance
from bertgp_jax.domains.jobshop.model.floor import MAX_CHANGEOVERS, Floor
from bertgp_jax.domains.jobshop.model.scenarios import Scenario
from bertgp_jax.errors import InputError
from bertgp_jax.settings import Range, Settings, setting


class RandomFloor(Settings):
    """The settings of a generated shop's random breakdowns, changeovers and transport."""

    name = "floor"
    breakdowns: tuple[float, ...] = setting((), "the mean time between failures, and to repair")
    changeovers: Range | None = setting(None, "the range of times between two families", 0, 1e9)
    families: int = setting(4, "the number of families, of which each job has one", 2, 1000)
    transport: Range | None = setting(None, "the range of times between two machines", 0, 1e9)

    def __bool__(self) -> bool:
        return bool(self.breakdowns or self.changeovers or self.transport)

    def added_to(self, scenario: Scenario) -> Scenario:
        """Returns the scenario with a random floor, and the same jobs.

        Changeover and transport times are uniform, and the times to fail and to repair exponential.
        """
        if self.breakdowns and (
            len(self.breakdowns) != 2 or not 0 < min(self.breakdowns) <= max(self.breakdowns) < 1e15
        ):
            raise InputError("config.floor.breakdowns takes two times above 0, such as 500,20")
        if scenario.batch or scenario.held_out:
            raise InputError("config.floor needs a scenario whose shops all come from `sample`")
        if scenario.floor_terminals:
            raise InputError("config.floor would replace this scenario's own floor")
        example = jax.device_get(scenario.sample(jax.random.key(0, impl="threefry2x32")))
        machines, kinds = example.machine_count, self.families + 1 if self.changeovers else 1
        span = 2 * (
            example.release[-1] + example.work_remaining[example.first_operation].sum() / machines
        )
        count, places = (
            int(span / sum(self.breakdowns)) + 10 if self.breakdowns else 0,
            machines if self.transport else 1,
        )
        if max(machines * count, places**2) > MAX_CHANGEOVERS // 10:
            raise InputError("config.floor: there are too many breakdowns or pairs of machines")

        def between(uniform: Array, bounds: Range | None) -> Array:
            low, high = bounds or (0, 0)
            return (low + uniform * (high - low)) * (1 - np.eye(len(uniform)))

        def sample(key: Array) -> Instance:
            shop = scenario.sample(key)
            gaps, family, changeovers, transport = streams.uniforms(
                jax.random.fold_in(key, 1),
                *((machines, 2 * count + 2), shop.release.shape, (kinds, kinds), (places, places)),
            )
            spells = -jnp.log(gaps) * np.resize(self.breakdowns, 2 * count + 2)
            ends = jax.lax.scan(lambda a, b: (a + b, a + b), jnp.zeros(machines), spells.T)[1].T
            floor = Floor(
                closures=ends.reshape(machines, -1, 2).at[:, -1].set(jnp.inf),
                family=(1 + pick(family, self.families)).astype(jnp.uint32)[shop.job],
                changeovers=between(changeovers, self.changeovers).at[0].set(0)[None],
                move=jnp.zeros(len(shop.job) if self.transport else 0),
                transport=between(transport, self.transport),
                running=jnp.zeros(machines, jnp.uint32),
            )
            return dataclasses.replace(shop, floor=floor)

        ranges = {"SET": self.changeovers, "TRT": self.transport}
        terminals = tuple(name for name, bounds in ranges.items() if bounds)
        return scenario._replace(sample=sample, floor_terminals=terminals)
