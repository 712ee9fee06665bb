"""Readable models of a table: formulas, decision trees, lists of rules, and maps of its rows."""

from bertgp_jax.domains.tables.decision_trees import DecisionTrees
from bertgp_jax.domains.tables.embeddings import Embeddings, PrincipalStart
from bertgp_jax.domains.tables.formulas import Formulas
from bertgp_jax.domains.tables.general_trees import GeneralTrees
from bertgp_jax.domains.tables.permutation import Permutation
from bertgp_jax.domains.tables.risk import StructuralRisk
from bertgp_jax.domains.tables.rule_lists import RuleLists
from bertgp_jax.domains.tables.search import FrontSearch
from bertgp_jax.domains.tables.shape import Shape

PLUGINS = (
    *(Formulas, DecisionTrees, GeneralTrees, RuleLists, Embeddings),
    *(FrontSearch, Permutation, Shape, StructuralRisk, PrincipalStart),
)
