"""Control as a task. An instance is the first state of an episode."""

import functools
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from ml_collections import ConfigDict

from bertgp_jax.backend import streams
from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.indexing import pick
from bertgp_jax.backend.runtime import constant
from bertgp_jax.domains.control import explanation
from bertgp_jax.domains.control.classic import ENVIRONMENTS
from bertgp_jax.domains.control.environment import Environment
from bertgp_jax.domains.control.teacher import KEPT, SPLITS, Shown, Teacher, demonstrations
from bertgp_jax.errors import InputError
from bertgp_jax.genomes.export import exported
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.runs.config.plugins import of_kind
from bertgp_jax.tasks import relative
from bertgp_jax.tasks.simulation import Rule, Simulation

COMPARED = 64
"""How many of the teacher's states one instance compares actions in."""
LEVELS = 16
"""A phenotype rounds a continuous action to this many levels."""
WANDER = 12
"""Steps between two changes of the random action that finds typical states."""


class Control(Simulation):
    """Evolves a policy for an environment, by its return or by imitating a teacher.

    Attributes:
        environment: The system that the policy steers.
        shown: The teacher's recorded states and actions, if there is a teacher.
    """

    name, test_instances, reads = "control", 500, ("digest",)
    plugin_kinds = {Environment: ENVIRONMENTS, Teacher: ()}
    page = "domains/control/templates/explanation.html"

    @classmethod
    def scenarios(cls, config: ConfigDict) -> Iterable[str]:
        return _environments(config)

    @classmethod
    def roles_of(cls, config: ConfigDict) -> tuple[str, ...]:
        return _environments(config)[config.scenario].roles

    @classmethod
    def export(cls, config: ConfigDict, texts: Sequence[str], format: str) -> str:
        task = cls.of(config)
        task.load(config)
        rules = dict(zip(task.roles, task.read(texts), strict=True))
        own = {"python": "domains/control/templates/python.txt"}
        functions = task.all_primitives.functions
        return exported(rules, task.terminals, format, functions, own, environment=task.environment)

    def load(self, config: ConfigDict, defaults: Mapping[str, Any] = {}) -> dict[str, Any]:
        self.environment = environment = _environments(config)[config.scenario]
        if config.scenario not in ENVIRONMENTS:
            environment.check()
        self.roles, self.terminals = environment.roles, dict(environment.observations)
        self.baselines = {"a constant 0": ["0"] * len(self.roles)}
        self.objectives, self.shown = ("shortfall", "mean_return"), None
        if len(teachers := of_kind(config.plugins, Teacher)) > 1:
            raise InputError(f"give one teacher, not {' and '.join(teachers)}")
        for teacher in teachers.values():
            self.objectives = ("disagreement", *self.objectives)
            # Setups that are derived from this one are given the recording.
            self.shown = self.given = self.given or demonstrations(environment, teacher)
        asked = relative.plain([config.objective or "", *config.objectives], self.objectives)
        if "mean_return" in asked:
            raise InputError("objectives are minimised: for a high mean_return, use shortfall")
        derived = super().load(config, {"trees.constants": (-1.0, 1.0), **defaults})
        if self.shown is not None:
            # A run must not resume with a teacher that has learned something else meanwhile.
            derived["files.digest"] = hashlib.sha256(self.shown.actions.tobytes()).hexdigest()[:16]
        return derived

    def sample(self, key: Array, split: str = "train") -> tuple[Any, Shown | None]:
        if self.shown is None:
            return self.environment.reset(key), None
        (draws,) = streams.uniforms(streams.beside(key), (COMPARED,))
        pool = jax.tree.map(constant, rows(self.shown, SPLITS.index(split)))
        return self.environment.reset(key), rows(pool, pick(draws, KEPT))

    def numbered(self, split: str, numbers: Array, wanted: Array | None = None) -> Any:
        sample = functools.partial(self.sample, split=split)
        return jax.vmap(sample)(streams.held_out_keys(split, numbers))

    def cost(self, instance: Any, *rules: Rule) -> tuple[Array, ...]:
        (state, shown), environment = instance, self.environment

        def act(observed: Sequence[Array]) -> Array:
            inputs = dict(zip(self.terminals, observed, strict=True))
            return environment.action([rule(**inputs) for rule in rules])

        total = environment.episode(state, act)
        if shown is None:
            return environment.ceiling - total, total
        actions = act([*shown.observations.T])
        if environment.bounds:
            spans = jnp.array([high - low for low, high in environment.bounds])
            return (abs(actions - shown.actions) / spans).mean(), environment.ceiling - total, total
        return (actions != shown.actions).mean(dtype=float), environment.ceiling - total, total

    def situations(self, key: Array) -> list[Mapping[str, Array]]:
        """Draws states that random actions lead to. Each is a decision with one candidate."""
        environment, count = self.environment, self.config.screening.situations

        def wander(key: Array) -> list[Array]:
            start_key, action_key = jax.random.split(key)
            shape = environment.steps // WANDER + 1, len(self.roles)
            draws, length = streams.uniforms(action_key, shape, ())
            reach = max((abs(end) for ends in environment.bounds for end in ends), default=1)

            def step(carry: tuple[Any, Array, Array]) -> tuple[Any, Array, Array]:
                state, i, _ = carry
                action = environment.action([*(reach * (2 * draws[i // WANDER] - 1))])
                state, _, ends = environment.step(state, action)
                return state, i + 1, jnp.asarray(ends, bool)

            start = environment.reset(start_key), jnp.int32(0), jnp.asarray(False)
            last = length**2 * environment.steps
            state, *_ = lax.while_loop(lambda c: (c[1] < last) & ~c[2], step, start)
            return environment.observed(state)

        seen = lax.map(wander, jax.random.split(key, count))
        inputs = {name: own[:, None] for name, own in zip(self.terminals, seen, strict=True)}
        return [inputs] * len(self.roles)

    def action(self, role: int, values: Any, numpy: Any) -> Any:
        """Rounds a rule's values to numbers that are close where its actions are."""
        environment, values = self.environment, numpy.where(values == values, values, 0)
        if environment.bounds:
            low, high = environment.bounds[role]
            return numpy.round(LEVELS * (numpy.clip(values, low, high) - low) / (high - low))
        if len(self.roles) > 1:  # only the comparison with the others' values decides
            return numpy.round(LEVELS / 2 * numpy.tanh(values))
        return environment.action([values], numpy)

    def test_set(self, config: ConfigDict) -> str:
        return f"{config.test_instances:,} test episodes of {config.scenario}"

    def remarks(self, rules: Rules) -> list[str]:
        count = self.config.test_instances
        values = self.measure([rules], "test", count, self.objectives)[0].mean(axis=0)
        found = dict(zip(self.objectives, values.tolist(), strict=True))
        remarks = [f"Its mean return is {found['mean_return']:,.2f}."]
        if self.shown is not None and self.environment.bounds:
            remarks.append(f"It is {found['disagreement']:.1%} of the range from the teacher.")
        elif self.shown is not None:
            remarks.append(
                f"It acts as the teacher does in {1 - found['disagreement']:.1%} of its states."
            )
        return remarks

    def page_values(self, rules: Rules) -> dict[str, Any]:
        return explanation.page_values(self, rules)


def _environments(config: ConfigDict) -> dict[str, Environment]:
    return {**ENVIRONMENTS, **of_kind(config.plugins, Environment)}
