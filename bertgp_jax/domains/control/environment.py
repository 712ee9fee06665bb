"""An environment, how a rule's value becomes an action, and an episode."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.errors import InputError

MAX_STEPS, MAX_RULES = 100_000, 32


class Environment(NamedTuple):
    """A control problem, as pure JAX functions. `config.scenario` chooses it by its `name`.

    Attributes:
        reset: `reset(key)` gives the first state: any pytree of fixed shapes.
        step: `step(state, action)` gives the next state, the reward, and whether the episode ends.
            If it is random, keep a key in the state.
        observations: Each observation's meaning by its name, in order.
        actions: The number of discrete actions; or the (low, high) of each continuous one.
        steps: The most steps in an episode.
        observe: `observe(state)` gives the observations. By default they are the state itself.
        ceiling: A return that no policy passes. The objective is the shortfall from it.
        action_names: The actions' names, which `explain` shows.
    """

    name: str
    reset: Callable[[Array], Any]
    step: Callable[[Any, Array], tuple[Any, Any, Any]]
    observations: Mapping[str, str]
    actions: int | Sequence[tuple[float, float]]
    steps: int = 200
    observe: Callable[[Any], Any] | None = None
    ceiling: float = 0.0
    action_names: Sequence[str] = ()

    @property
    def bounds(self) -> Sequence[tuple[float, float]]:
        """The (low, high) of each continuous action; empty if the actions are discrete."""
        return () if isinstance(self.actions, int) else self.actions

    @property
    def choices(self) -> int:
        """The number of discrete actions; 0 if the actions are continuous."""
        return self.actions if isinstance(self.actions, int) else 0

    @property
    def roles(self) -> tuple[str, ...]:
        """The names of a policy's rules.

        One rule chooses among up to three actions by its sign. Otherwise each action has its own.
        """
        count = self.choices or len(self.bounds)
        is_one = count <= (1 if self.bounds else 3)
        return ("policy",) if is_one else tuple(f"action_{i}" for i in range(count))

    def observed(self, state: Any) -> list[Array]:
        """A state's observations, as floats."""
        return [jnp.asarray(x, float) for x in (self.observe(state) if self.observe else state)]

    def action(self, values: Sequence[Any], numpy: Any = jnp) -> Any:
        """Turns the rules' values into an action, in NumPy or `jax.numpy`. NaN counts as 0."""
        values = [numpy.where(x == x, x, 0) for x in values]
        if self.bounds:
            pairs = zip(values, self.bounds, strict=True)
            return numpy.stack([numpy.clip(x, *ends) for x, ends in pairs], axis=-1)
        if len(values) > 1:
            return numpy.stack(values, axis=-1).argmax(axis=-1)
        return (values[0] > 0).astype(int) + ((values[0] >= 0) & (self.actions == 3))

    def episode(self, state: Any, act: Callable[[list[Array]], Array]) -> Array:
        """Plays an episode from `state` with `act(observations)`, and gives its return."""

        def step(carry: tuple[Any, ...]) -> tuple[Any, ...]:
            state, total, count, _ = carry
            state, reward, done = self.step(state, act(self.observed(state)))
            return state, total + reward, count + 1, jnp.asarray(done, bool)

        start = state, jnp.zeros(()), jnp.int32(0), jnp.asarray(False)
        with jax.named_scope("event_loop"):
            return lax.while_loop(lambda c: (c[2] < self.steps) & ~c[3], step, start)[1]

    def check(self) -> None:
        """Traces one step, so that a mistake is named before anything compiles."""
        place = f"the environment {self.name!r}"
        is_choice = self.choices >= 2
        is_box = isinstance(self.actions, tuple | list) and all(map(_are_bounds, self.actions))
        if not (is_choice or (is_box and self.actions)) or len(self.roles) > MAX_RULES:
            raise InputError(
                f"{place}: actions is a number from 2, or a (low, high) for each; "
                f"{MAX_RULES} at most"
            )
        if type(self.steps) is not int or not 1 <= self.steps <= MAX_STEPS:
            raise InputError(f"{place}: steps must lie in 1..{MAX_STEPS:,}")
        state = jax.eval_shape(self.reset, jax.random.key(0))
        try:
            shapes = [x.shape for x in jax.eval_shape(self.observed, state)]
        except (TypeError, ValueError):
            shapes = []
        if shapes != [()] * len(self.observations) or not shapes:
            raise InputError(f"{place}: it must observe one number for each of its `observations`")
        action = jax.eval_shape(lambda: self.action([jnp.zeros(())] * len(self.roles)))
        result = jax.eval_shape(self.step, state, action)
        if not isinstance(result, tuple) or [*map(_shapes, result)] != [_shapes(state), (), ()]:
            raise InputError(
                f"{place}: step must give a state of the same shapes, a reward, and whether it ends"
            )


def _are_bounds(ends: Any) -> bool:
    return isinstance(ends, tuple | list) and len(ends) == 2 and -1e30 < ends[0] < ends[1] < 1e30


def _shapes(tree: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf.shape, tree)
