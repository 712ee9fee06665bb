"""The classes that the job shop adds to every config."""

from bertgp_jax.domains.jobshop.training.own_shop import OwnShop
from bertgp_jax.domains.jobshop.training.settings import ShopFiles, ShopSituations, ShopTerminals
from bertgp_jax.domains.jobshop.training.task import JobShop

PLUGINS = (JobShop, ShopFiles, ShopSituations, ShopTerminals, OwnShop)
