"""Pressure towards rules whose dimensions agree."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend.batching import batched, rows
from bertgp_jax.evolution.judging import Judge
from bertgp_jax.evolution.types import Info, Population, VaryFn
from bertgp_jax.trees.complexity import MeasureFn


def culled(vary: VaryFn, gap: MeasureFn, brood: int) -> VaryFn:
    """Of `brood` children of the same parents, the one of least gap (Keijzer and Babovic, 1999)."""

    def cull(key: Array, first: Any, second: Any) -> Any:
        children = batched(lambda key: vary(key, first, second))(jax.random.split(key, brood))
        return rows(children, gap(children).argmin())

    return cull


def adaptive_penalty(gap: MeasureFn, rate: float) -> Judge:
    """The fitness plus α × the gap, where α follows -cov(gap, fitness) / var(gap) at this rate.

    That value leaves the sum uncorrelated with the gap. Where it is negative it would reward
    clashes, so 0 is taken instead. Only the fitter half counts: the worst rules are so bad that
    their noise would set α.
    """

    def init() -> dict[str, Array]:
        return {"alpha": jnp.zeros(()), "started": jnp.zeros((), bool)}

    def apply(key: Array, memory: Any, population: Population) -> tuple[Array, Any, Info]:
        gaps, fitness = gap(population.genomes), population.fitness
        valid = jnp.isfinite(fitness) & (fitness <= jnp.sort(fitness)[len(fitness) // 2])
        x, y = (values - values.mean(where=valid) for values in (gaps, fitness))
        spread = (x * x).sum(where=valid)
        target = jnp.where(spread > 0, -(x * y).sum(where=valid) / spread, memory["alpha"])
        share = jnp.where(memory["started"], rate, 1)
        alpha = memory["alpha"] + share * (jnp.maximum(target, 0) - memory["alpha"])
        memory = {"alpha": alpha, "started": jnp.ones((), bool)}
        return fitness + alpha * gaps, memory, {"gap_penalty": alpha}

    return Judge(apply, init)
