"""Table 1 on a box with GPUs, or on a Ray cluster of them. Not yet run on a GPU.

bertgp sweep --config=configs/sweep_gpu.py --workdir=runs/table1
"""

import dataclasses

from bertgp_jax import Sweep
from bertgp_jax.sweeps.config import SWEEPS


def get_config() -> Sweep:
    # One seed is only 100 simulations a generation, so all thirty share each batch.
    return dataclasses.replace(SWEEPS["table1"], accelerator="gpu", seeds_per_batch=30)
