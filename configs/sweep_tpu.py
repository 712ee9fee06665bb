"""A larger search on a TPU host, with a process for each chip. Not yet run on a TPU.

bertgp sweep --config=configs/sweep_tpu.py --workdir=runs/wide
"""

from bertgp_jax import Sweep


def get_config() -> Sweep:
    """Returns the sweep that `bertgp sweep --config` runs."""
    return Sweep(
        methods={"KNN-GP": "knn_gp", "BERT-SSGP": "bert_ssgp"},
        scenarios=("HH", "HL", "LH", "LL"),
        settings={"population_size": 512, "instances": 8},
        seeds=32,
        accelerator="tpu",
        seeds_per_batch=8,
    )
