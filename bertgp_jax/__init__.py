"""Evolves job-shop scheduling rules by attention-guided genetic programming.

    import bertgp_jax

    result = bertgp_jax.run(bertgp_jax.get_config("quick:HH"), "runs/quick")

Import this package before the first JAX computation: it sets XLA up for the simulator.
"""

from bertgp_jax.backend import runtime
from bertgp_jax.errors import InputError, InputWarning
from bertgp_jax.formats.rules import read_rules
from bertgp_jax.jobshop.instance import from_arrays
from bertgp_jax.jobshop.objectives import Objective
from bertgp_jax.jobshop.scenarios import Scenario
from bertgp_jax.jobshop.terminals import Terminal
from bertgp_jax.runs.config import get_config
from bertgp_jax.runs.explain import explain
from bertgp_jax.runs.plugins import NamedScenario, Operator
from bertgp_jax.runs.result import Result
from bertgp_jax.runs.rules import evaluate, export
from bertgp_jax.runs.runner import run, run_seeds
from bertgp_jax.runs.schedule import schedule
from bertgp_jax.sweeps.driver import sweep
from bertgp_jax.sweeps.plan import Method, Sweep
from bertgp_jax.sweeps.report import report
from bertgp_jax.tabular.explainers import explain_globally, explain_locally
from bertgp_jax.tabular.store import load_model
from bertgp_jax.trees.primitives import Function

__version__ = "0.1.0"
__all__ = [
    "Function",
    "InputError",
    "InputWarning",
    "Method",
    "NamedScenario",
    "Objective",
    "Operator",
    "Result",
    "Scenario",
    "Sweep",
    "Terminal",
    "evaluate",
    "explain",
    "explain_globally",
    "explain_locally",
    "export",
    "from_arrays",
    "get_config",
    "load_model",
    "read_rules",
    "report",
    "run",
    "run_seeds",
    "schedule",
    "sweep",
]

runtime.configure()
