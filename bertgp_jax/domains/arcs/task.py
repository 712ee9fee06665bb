"""Arc routing as a task: one policy for one network, on days that differ at random."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import Array, lax
from ml_collections import ConfigDict

from bertgp_jax.backend import streams
from bertgp_jax.backend.runtime import constant
from bertgp_jax.domains.arcs import pages, routes
from bertgp_jax.domains.arcs.network import MAX_VEHICLES, Network, Street
from bertgp_jax.domains.arcs.reading import read_network
from bertgp_jax.domains.arcs.simulator import Fleet, Simulator, is_out
from bertgp_jax.domains.arcs.terminals import LOOKING_AHEAD, NAMED_POLICIES, TERMINALS, UNITS
from bertgp_jax.domains.arcs.town import town
from bertgp_jax.errors import InputError, questions
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.settings import setting
from bertgp_jax.tasks.simulation import Simulation

SHOWN = 16
"""How many candidates a situation has: the nearest twelve, and four from among the rest."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Day:
    """One instance: a day's random costs and demands."""

    values: Array  # each street's cost to travel and its demand, as in `Network.listed`
    is_test: bool = dataclasses.field(metadata={"static": True})  # which network it is on


class ArcRouting(Simulation):
    """Evolves the policy that picks each vehicle's next street.

    Attributes:
        trained: The network of the training and validation days.
        tested: The network of the test days. It is `trained`, unless a test file gives another.
    """

    name, roles, units, objectives = "arcs", ("policy",), UNITS, ("total_cost",)
    terminals = {name: each.meaning for name, each in TERMINALS.items()}
    dimensions = {name: each.dimension for name, each in TERMINALS.items()}
    signs = {name: [each.signs] for name, each in TERMINALS.items()}
    baselines = {name: [name] for name in NAMED_POLICIES}
    reads = (
        "train",
        "test",
        "sheet",
        "encoding",
        "decimal",
        "columns",
        "digest",
        "without",
        "reader",
    )
    page = "domains/arcs/templates/explanation.html"
    rule_title = "{} ({} node{}; the lowest score wins)"
    test_instances = 500

    depot: str | None = setting(None, "the junction where the vehicles start and unload")
    vehicles: int | None = setting(None, "the number of vehicles in the fleet", 1, MAX_VEHICLES)
    capacity: float | None = setting(
        None, "the capacity of each vehicle, in the unit of the demands", 0
    )
    rows: Literal["streets", "pairs", "one-way"] | None = setting(
        None,
        "a table's rows: streets; pairs, a row for each direction; or one-way, each served alone",
    )
    spread: float = setting(
        0.2, "a day's standard deviations, as a share of the listed values", 0, 2
    )

    def load(self, config: ConfigDict, defaults: Mapping[str, Any] = {}) -> dict[str, Any]:
        files = config.files
        if len(files.train) > 1 or len(files.test) > 1:
            raise InputError("a policy is for one network: give one file to train, or to test, on")
        with questions():
            read = {name: read_network(name, config) for name in (*files.train, *files.test)}
        given = [*read.values()] or [self._town(config)]
        self.trained, self.tested = given[0], given[-1]
        own = {"instances": 5, "trees.constants": (0.0, 1.0)}
        derived = super().load(config, {**own, **defaults})
        if read:
            facts = [([*map(_facts, n.streets)], n.depot, n.vehicles, n.capacity) for n in given]
            derived["files.digest"] = hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
            self.title = " to ".join(Path(name).stem for name in read)
        return derived

    def check_training(self) -> None:
        if self.config.files.test and not self.config.files.train:
            raise InputError("there is nothing to train on: give --train too")

    def read(self, texts: Sequence[str]) -> Rules:
        return super().read([NAMED_POLICIES.get(text.strip().upper(), text) for text in texts])

    def sample(self, key: Array, is_test: bool = False) -> Day:
        from jax.scipy.special import ndtri  # slow to import, and every command imports this file

        listed = constant((self.tested if is_test else self.trained).listed)
        (draws,) = streams.uniforms(key, listed[:2].shape)
        if len(listed) > 2:  # a street is slow in both directions at once
            draws = jnp.concatenate([draws, draws[:1]])
        return Day(jnp.maximum(listed * (1 + self.spread * ndtri(draws)), 0), is_test)

    def numbered(self, split: str, numbers: Array, wanted: Array | None = None) -> Day:
        keys = streams.held_out_keys(split, numbers)
        return jax.vmap(lambda key: self.sample(key, split == "test"))(keys)

    def cost(self, instance: Day, *rules: Any) -> Array:
        (policy,) = rules
        network = self.tested if instance.is_test else self.trained
        simulator = Simulator(network, not LOOKING_AHEAD.isdisjoint(policy.terminals))
        return simulator.total_cost(instance.values, policy)

    def situations(self, key: Array) -> list[Mapping[str, Array]]:
        """Draws decisions of the policy PS1: each from its own day, at evenly spaced stages.

        The candidates are in the order of PS1's scores.
        """
        simulator, count = Simulator(self.trained), self.config.screening.situations

        def reference(CFH: Array, CTD: Array, **others: Array) -> Array:
            return 10_000 * CFH - CTD

        def situation(entry: tuple[Array, Array]) -> dict[str, Array]:
            day, untaken = self.sample(entry[0]).values, entry[1]

            def goes_on(fleet: Fleet) -> Array:
                _, here, load, decides = simulator.next_vehicle(fleet)
                has_choice = decides & simulator.candidates(fleet, here, load).any()
                return is_out(fleet) & ~(has_choice & (fleet.untaken <= untaken))

            def step(fleet: Fleet) -> Fleet:
                return simulator.step(fleet, day, reference)[0]

            fleet = lax.while_loop(goes_on, step, simulator.begin())
            vehicle, here, load, _ = simulator.next_vehicle(fleet)
            values = simulator.terminals(fleet, vehicle, here, load)
            allowed = simulator.candidates(fleet, here, load)
            order = jnp.where(allowed, reference(**values), jnp.inf).argsort()
            last, ranks = allowed.sum() - 1, lax.iota(int, SHOWN)
            spread = jnp.maximum(ranks, 11 + (ranks - 11) * (last - 11) // 4)
            chosen = order[jnp.minimum(jnp.where(ranks < 12, ranks, spread), last)]
            return {name: jnp.broadcast_to(x, order.shape)[chosen] for name, x in values.items()}

        stages = jnp.linspace(1, simulator.streets, count).round()
        return [lax.map(situation, (jax.random.split(key, count), stages))]

    def primitives_for(self, individuals: Sequence[Rules]) -> Primitives:
        read = {name for rules in individuals for name in rules[0].terminals}
        idle = LOOKING_AHEAD if LOOKING_AHEAD.isdisjoint(read) else ()
        names = tuple(name for name in self.terminals if name not in idle)
        return Primitives(names, self.all_primitives.functions)

    def test_set(self, config: ConfigDict) -> str:
        return f"{config.test_instances:,} test days of {self.tested.source}"

    def page_values(self, rules: Rules) -> dict[str, Any]:
        plan = routes.drive(self.tested, self.tested.listed, self.all_primitives, rules)
        return pages.values(plan)

    def _town(self, config: ConfigDict) -> Network:
        usual = town()
        if self.depot is not None and self.depot not in usual.names:
            raise InputError(f"the generated town has the junctions A1 to F6, not {self.depot!r}")
        depot = usual.depot if self.depot is None else usual.names.index(self.depot)
        capacity = usual.capacity if self.capacity is None else self.capacity
        fleet = {"depot": depot, "vehicles": self.vehicles or usual.vehicles, "capacity": capacity}
        return dataclasses.replace(usual, **fleet)  # type: ignore[arg-type]


def _facts(street: Street) -> tuple[float, ...]:
    """The facts of a street that a compiled program depends on."""
    return street[:4] if street.back == street.cost else (*street[:4], street.back)
