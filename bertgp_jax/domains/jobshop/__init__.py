"""The flexible job shop. Its simulator takes priority functions, and knows no genome."""

from bertgp_jax.domains.jobshop.training.own_shop import OwnShop
from bertgp_jax.domains.jobshop.training.task import (
    JobShop,
    ShopFiles,
    ShopSituations,
    ShopTerminals,
)

PLUGINS = (JobShop, ShopFiles, ShopSituations, ShopTerminals, OwnShop)
