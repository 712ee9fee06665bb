"""Readable models of a table: formulas, decision trees, lists of rules, and maps of its rows."""

from bertgp_jax.domains.tables.embeddings.task import Embeddings, PrincipalStart
from bertgp_jax.domains.tables.formulas.risk import StructuralRisk
from bertgp_jax.domains.tables.formulas.shape import Shape
from bertgp_jax.domains.tables.formulas.task import Formulas
from bertgp_jax.domains.tables.permutation import Permutation
from bertgp_jax.domains.tables.search import FrontSearch
from bertgp_jax.domains.tables.trees.decision_trees import DecisionTrees
from bertgp_jax.domains.tables.trees.general_trees import GeneralTrees
from bertgp_jax.domains.tables.trees.rule_lists import RuleLists

PLUGINS = (
    *(Formulas, DecisionTrees, GeneralTrees, RuleLists, Embeddings),
    *(FrontSearch, Permutation, Shape, StructuralRisk, PrincipalStart),
)
