"""The shop as a Gymnasium environment, for learners outside JAX. It needs the extra `gymnasium`."""

from typing import Any

import gymnasium
import jax
import numpy as np
from gymnasium import spaces

from bertgp_jax.domains.jobshop.environment.episodes import EpisodeState, ShopEnvironment, Step


class ShopEnv(gymnasium.Env):
    """Wraps `jobshop.environment`. An observation is a dict of `features`, `mask` and `is_routing`.

    `reset(options={"instance": one})` plays a given instance, such as one of the test set.

    >>> import bertgp_jax as bertgp
    >>> ShopEnv(bertgp.jobshop.environment("HH", capacity=32)).observation_space["features"].shape
    (32, 10)
    """

    def __init__(self, env: ShopEnvironment) -> None:
        self.environment, self._reset = env, jax.jit(env.reset)
        self.state: EpisodeState | None = None
        features = jax.eval_shape(self._reset, jax.random.key(0))[1].observation.features
        largest = np.finfo(features.dtype).max
        self.action_space = spaces.Discrete(features.shape[0])
        self.observation_space = spaces.Dict(
            features=spaces.Box(-largest, largest, features.shape, features.dtype),
            mask=spaces.MultiBinary(features.shape[0]),
            is_routing=spaces.Discrete(2),
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Begins an episode, and gives its first decision."""
        super().reset(seed=seed)
        if options and "instance" in options:
            self.state, step = self.environment.start(options["instance"])
        else:
            words = self.np_random.integers(2**32, size=2, dtype=np.uint32)
            self.state, step = self._reset(jax.random.wrap_key_data(words, impl="threefry2x32"))
        self._unpaid = float(step.reward)  # that of a shop without decisions
        return self._observed(step), {}

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        """Takes the candidate at this position, or the first if the mask has none there."""
        self.state, step = self.environment.step(self._begun(), action)
        reward, self._unpaid = float(step.reward) + self._unpaid, 0.0
        return self._observed(step), reward, bool(step.done), False, {}

    def action_masks(self) -> np.ndarray:
        """`[actions]` Which positions hold a candidate, as sb3-contrib's MaskablePPO asks."""
        self._begun()
        return self._mask.copy()

    def _begun(self) -> EpisodeState:
        if self.state is None:
            raise gymnasium.error.ResetNeeded("no episode has begun; call reset() first")
        return self.state

    def _observed(self, step: Step) -> dict[str, Any]:
        seen = step.observation
        self._mask = np.array(seen.mask)
        return {
            "features": np.array(seen.features),
            "mask": self._mask.astype(np.int8),
            "is_routing": np.int64(seen.is_routing),
        }
