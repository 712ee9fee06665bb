"""Records what a black-box policy does, so that a short one can be evolved to agree with it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from bertgp_jax.backend import runtime
from bertgp_jax.domains.control.environment import Environment
from bertgp_jax.errors import InputError

SPLITS = ("train", "validation", "test")
EPISODES, KEPT = 20, 2048
"""The episodes that the teacher plays for each split, and how many of their states are kept."""
NOISE = 0.1
"""The chance of a random action, so that the teacher also shows how to recover."""


class Teacher(NamedTuple):
    """A policy to distil. `act(observation)` is any Python function, as Gymnasium would call it."""

    name: str
    act: Callable[[np.ndarray], Any]


class Shown(NamedTuple):
    """States that the teacher met, and what it chose there."""

    observations: Any  # [..., F]
    actions: Any  # [...], or [..., A] if they are continuous


def demonstrations(environment: Environment, teacher: Teacher) -> Shown:
    """Records `[splits, KEPT]` states and the teacher's actions there, alike for every seed."""
    rng, count = np.random.RandomState(0), len(SPLITS) * EPISODES
    bounds = np.array(environment.bounds, float).reshape(-1, 2)
    met: list[list[tuple[Any, Any]]] = [[] for _ in SPLITS]
    with runtime.float64():
        observe = jax.jit(jax.vmap(environment.observed))
        step = jax.jit(jax.vmap(environment.step))
        keys = jax.random.split(jax.random.key(0, impl="threefry2x32"), count)
        states, going = jax.jit(jax.vmap(environment.reset))(keys), np.ones(count, bool)
        for _ in range(environment.steps):
            seen = np.stack(jax.device_get(observe(states)), axis=1)
            if len(bounds):
                actions: Any = rng.uniform(bounds[:, 0], bounds[:, 1], (count, len(bounds)))
            else:
                actions = rng.randint(environment.choices, size=count)
            for i in np.flatnonzero(going):
                action = _checked(teacher, environment, teacher.act(seen[i].astype(np.float32)))
                met[i // EPISODES].append((seen[i], action))
                actions[i] = actions[i] if rng.rand() < NOISE else action
            states, _, ends = step(states, actions)
            if not (going := going & ~np.asarray(ends)).any():
                break
    kept = [[own[i] for i in rng.choice(len(own), KEPT, len(own) < KEPT)] for own in met]
    return Shown(*(np.array([[pair[k] for pair in own] for own in kept]) for k in (0, 1)))


def _checked(teacher: Teacher, environment: Environment, given: Any) -> Any:
    try:
        action = np.asarray(given, float).ravel()
    except (TypeError, ValueError):
        action = np.zeros(0)
    if environment.bounds and len(action) == len(environment.bounds) and np.isfinite(action).all():
        return environment.action([*action], np)
    if len(action) == 1 and action[0] in range(environment.choices):
        return int(action[0])
    raise InputError(f"the teacher {teacher.name!r} gave {given!r:.60}, which is no action here")
