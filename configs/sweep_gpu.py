"""Table 1 on a box with GPUs, or on a Ray cluster of them. Not yet run on a GPU.

bertgp sweep --config=configs/sweep_gpu.py --workdir=runs/table1
"""

import dataclasses

from bertgp_jax import Sweep
from bertgp_jax.sweeps.config import SWEEPS


def get_config() -> Sweep:
    """Returns the sweep that `bertgp sweep --config` runs."""
    # A method's thirty seeds run as one program. Compiling, testing and plotting are the host's
    # work, so six workers share each GPU.
    return dataclasses.replace(SWEEPS["table1"], accelerator="gpu", devices_per_run=0.16)
