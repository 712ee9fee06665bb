"""The five classic tasks, from their equations, with the constants and limits of Gymnasium's.

Cart-pole is that of Barto, Sutton and Anderson (1983), the mountain car Moore's (1990), and the
acrobot as in Sutton and Barto's book. A state is a tuple of scalars.
"""

import math
from collections.abc import Callable, Mapping

import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend import streams
from bertgp_jax.domains.control.environment import Environment

State = tuple[Array, ...]
Outcome = tuple[State, Array | float, Array | bool]


def _uniform(*ranges: tuple[float, float]) -> Callable[[Array], State]:
    def reset(key: Array) -> State:
        (draws,) = streams.uniforms(key, (len(ranges),))
        return tuple(low + (high - low) * draws[i] for i, (low, high) in enumerate(ranges))

    return reset


def _wrapped(angle: Array) -> Array:
    return angle - 2 * math.pi * jnp.floor(angle / (2 * math.pi) + 0.5)


def _cart_pole(state: State, action: Array) -> Outcome:
    """A cart of 1 kg with a pole of 0.1 kg and 1 m, pushed by 10 N, in Euler steps of 0.02 s."""
    _, speed, angle, spin = state
    sin, cos, mass, moment = jnp.sin(angle), jnp.cos(angle), 1.1, 0.05
    push = (jnp.where(action == 1, 10.0, -10.0) + moment * spin**2 * sin) / mass
    turning = (9.8 * sin - cos * push) / (2 / 3 - moment * cos**2 / mass)
    rates = speed, push - moment * turning * cos / mass, spin, turning
    after = tuple(x + 0.02 * rate for x, rate in zip(state, rates, strict=True))
    return after, 1.0, (abs(after[0]) > 2.4) | (abs(after[2]) > math.radians(12))


def _drive_car(state: State, push: Array, goal: float) -> tuple[State, Array]:
    """Moves the mountain car one step, and says if it has arrived. It stops at the left wall."""
    place, speed = state
    speed = jnp.clip(speed + (push - 0.0025 * jnp.cos(3 * place)), -0.07, 0.07)
    place = jnp.clip(place + speed, -1.2, 0.6)
    speed = jnp.where((place <= -1.2) & (speed < 0), 0, speed)
    return (place, speed), (place >= goal) & (speed >= 0)


def _mountain_car(state: State, action: Array) -> Outcome:
    after, arrived = _drive_car(state, 0.001 * (action - 1), 0.5)
    return after, -1.0, arrived


def _mountain_car_continuous(state: State, action: Array) -> Outcome:
    after, arrived = _drive_car(state, 0.0015 * action[0], 0.45)
    return after, 100 * arrived - 0.1 * action[0] ** 2, arrived


def _pendulum(state: State, action: Array) -> Outcome:
    """A rod of 1 kg and 1 m under a gravity of 10, in steps of 0.05 s. Upright is angle 0."""
    (angle, spin), torque = state, action[0]
    cost = _wrapped(angle) ** 2 + 0.1 * spin**2 + 0.001 * torque**2
    spin = jnp.clip(spin + 0.05 * (15 * jnp.sin(angle) + 3 * torque), -8, 8)
    return (angle + 0.05 * spin, spin), -cost, False


def _acrobot(state: State, action: Array) -> Outcome:
    """Two links of mass, length and inertia 1, in one Runge-Kutta step of 0.2 s."""

    def rates(state: State) -> State:
        upper, lower, upper_spin, lower_spin = state
        sin, cos = jnp.sin(lower), jnp.cos(lower)
        inertia, coupling = 3.5 + cos, 1.25 + 0.5 * cos
        on_lower = 4.9 * jnp.sin(upper + lower)
        on_upper = 14.7 * jnp.sin(upper) + on_lower
        on_upper -= sin * lower_spin * (0.5 * lower_spin + upper_spin)
        torque = action - 1 + coupling / inertia * on_upper - 0.5 * upper_spin**2 * sin - on_lower
        bending = torque / (1.25 - coupling**2 / inertia)
        return upper_spin, lower_spin, -(coupling * bending + on_upper) / inertia, bending

    def moved(slopes: State, seconds: float) -> State:
        return tuple(x + seconds * slope for x, slope in zip(state, slopes, strict=True))

    stages = [rates(state)]
    for seconds in (0.1, 0.1, 0.2):
        stages.append(rates(moved(stages[-1], seconds)))
    mean = tuple((a + 2 * b + 2 * c + d) / 6 for a, b, c, d in zip(*stages, strict=True))
    upper, lower, *spins = moved(mean, 0.2)
    limited = (jnp.clip(x, -n * math.pi, n * math.pi) for x, n in zip(spins, (4, 9), strict=True))
    is_high = -jnp.cos(upper) - jnp.cos(upper + lower) > 1
    return (_wrapped(upper), _wrapped(lower), *limited), jnp.where(is_high, 0.0, -1.0), is_high


def _observing_angles(count: int) -> Callable[[State], State]:
    """Makes an `observe` that shows the first `count` entries, angles, as cosine and sine."""
    return lambda state: (
        *(f(x) for x in state[:count] for f in (jnp.cos, jnp.sin)),
        *state[count:],
    )


def _angle(meaning: str, number: str = "") -> dict[str, str]:
    return {f"COS{number}": f"the cosine of {meaning}", f"SIN{number}": f"the sine of {meaning}"}


_CAR = {
    "POSITION": "where the car is; the valley is at -0.52",
    "VELOCITY": "the car's speed to the right",
}
ENVIRONMENTS: Mapping[str, Environment] = {
    each.name: each
    for each in (
        Environment(
            "cartpole",
            _uniform(*[(-0.05, 0.05)] * 4),
            _cart_pole,
            {"POSITION": "where the cart is", "VELOCITY": "the cart's speed to the right"}
            | {"ANGLE": "the pole's lean to the right", "SPIN": "the pole's angular velocity"},
            actions=2,
            steps=500,
            ceiling=500,
            action_names=("push left", "push right"),
        ),
        Environment(
            "mountain_car",
            _uniform((-0.6, -0.4), (0, 0)),
            _mountain_car,
            _CAR,
            actions=3,
            action_names=("push left", "coast", "push right"),
        ),
        Environment(
            "mountain_car_continuous",
            _uniform((-0.6, -0.4), (0, 0)),
            _mountain_car_continuous,
            _CAR,
            actions=((-1.0, 1.0),),
            steps=999,
            ceiling=100,
            action_names=("force",),
        ),
        Environment(
            "acrobot",
            _uniform(*[(-0.1, 0.1)] * 4),
            _acrobot,
            _angle("the upper link's angle from hanging", "1")
            | _angle("the angle between the links", "2")
            | {
                "SPIN1": "the upper link's angular velocity",
                "SPIN2": "that of the joint between them",
            },
            actions=3,
            steps=500,
            observe=_observing_angles(2),
            action_names=("torque -1", "no torque", "torque 1"),
        ),
        Environment(
            "pendulum",
            _uniform((-math.pi, math.pi), (-1, 1)),
            _pendulum,
            _angle("the angle from upright") | {"SPIN": "the angular velocity"},
            actions=((-2.0, 2.0),),
            observe=_observing_angles(1),
            action_names=("torque",),
        ),
    )
}
