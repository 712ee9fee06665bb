"""Control: a formula of the observations steers a simulated system, step by step."""

from bertgp_jax.domains.control.task import Control

PLUGINS = (Control,)
