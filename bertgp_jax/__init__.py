"""Evolves job-shop scheduling rules by attention-guided genetic programming.

    import bertgp_jax

    result = bertgp_jax.run(bertgp_jax.get_config("quick:HH"), "runs/quick")

Import this package before the first JAX computation: it sets XLA up for the simulator.
"""

from bertgp_jax import compat
from bertgp_jax.backend import runtime
from bertgp_jax.domains.jobshop.instance import from_arrays
from bertgp_jax.domains.jobshop.objectives import Objective
from bertgp_jax.domains.jobshop.planning import export, schedule
from bertgp_jax.domains.jobshop.scenarios import NamedScenario, Scenario
from bertgp_jax.domains.jobshop.terminals import Terminal
from bertgp_jax.domains.tables.explainers import explain_globally, explain_locally
from bertgp_jax.domains.tables.store import load_model
from bertgp_jax.errors import InputError, InputWarning
from bertgp_jax.evolution.transforms import FitnessTransform, memoryless
from bertgp_jax.evolution.types import Algorithm, Surrogate
from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.primitives import Function
from bertgp_jax.genomes.representation import Representation
from bertgp_jax.runs.compose import algorithm_of
from bertgp_jax.runs.config import get_config
from bertgp_jax.runs.contract import check_contract
from bertgp_jax.runs.evaluation import evaluate
from bertgp_jax.runs.explain import explain
from bertgp_jax.runs.plugins import Operator
from bertgp_jax.runs.recipe import Recipe, SearchMethod
from bertgp_jax.runs.result import Result
from bertgp_jax.runs.rule_files import read_rules
from bertgp_jax.runs.runner import run, run_seeds
from bertgp_jax.settings import setting
from bertgp_jax.sweeps.driver import sweep
from bertgp_jax.sweeps.plan import Method, Sweep
from bertgp_jax.sweeps.report import report
from bertgp_jax.tasks.simulation import Simulation
from bertgp_jax.tasks.task import Task
from bertgp_jax.version import __version__

__all__ = [
    "Algorithm",
    "Expression",
    "FitnessTransform",
    "Function",
    "InputError",
    "InputWarning",
    "Method",
    "NamedScenario",
    "Objective",
    "Operator",
    "Recipe",
    "Representation",
    "Result",
    "Scenario",
    "SearchMethod",
    "Simulation",
    "Surrogate",
    "Sweep",
    "Task",
    "Terminal",
    "__version__",
    "algorithm_of",
    "check_contract",
    "evaluate",
    "explain",
    "explain_globally",
    "explain_locally",
    "export",
    "from_arrays",
    "get_config",
    "load_model",
    "memoryless",
    "read_rules",
    "report",
    "run",
    "run_seeds",
    "schedule",
    "setting",
    "sweep",
]

runtime.configure()
__getattr__ = compat.install()
