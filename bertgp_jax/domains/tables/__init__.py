"""Readable models for a table's target: formulas, and decision trees."""

from bertgp_jax.domains.tables.decision_trees import DecisionTrees
from bertgp_jax.domains.tables.formulas import Formulas
from bertgp_jax.domains.tables.permutation import Permutation
from bertgp_jax.domains.tables.search import FrontSearch

PLUGINS = (Formulas, DecisionTrees, FrontSearch, Permutation)
