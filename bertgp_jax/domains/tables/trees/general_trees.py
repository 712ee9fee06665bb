"""Decision trees with richer splits: and, or and not; sums of inputs; a branch for each value."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from bertgp_jax.domains.tables.trees import condition_problem
from bertgp_jax.domains.tables.trees.condition_problem import Conditions, weight_of
from bertgp_jax.domains.tables.trees.conditions import negated
from bertgp_jax.domains.tables.trees.decision_trees import DecisionTrees, short_between
from bertgp_jax.domains.tables.trees.tree_problem import in_words, padded
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.types import Population, Problem
from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.representation import Representation
from bertgp_jax.settings import setting

MAX_CELLS = 2**25
"""The limit on rows × numeric inputs, where a test may weigh several inputs."""
LEAF = Expression(0.0)


class ConditionTask(DecisionTrees):
    """A task whose genomes are derivations of a grammar of conditions."""

    def use_grammar(self, grammar: str, nominal: Any = (), numeric: Any = ()) -> None:
        """Sets the vocabulary and the data for a grammar of conditions.

        Args:
            grammar: Its BNF text.
            nominal: The inputs of each column that `by`, a branch for each value, may split.
            numeric: The inputs that `oblique`, which adds a weighted input to a test, may use.
        """
        self._nominal, self._numeric, tests = [*nominal], [*numeric], self.data
        self.vocabulary = condition_problem.vocabulary(grammar)
        count = functools.partial(condition_problem.inputs_tested, self.vocabulary.primitives)
        self.measures, self.compiled_in = {"splits": count}, (grammar,)
        firsts, counts = np.asarray(tests.firsts), np.asarray(tests.counts)
        columns = np.array([(firsts[own[0]], len(own)) for own in nominal], np.int32).reshape(-1, 2)
        binary = np.setdiff1d(range(self.seen.shape[1]), [*itertools.chain(*nominal)])
        usable = padded(firsts[binary], 64), padded(counts[binary], 64), jnp.int32(len(binary))
        if len(self.sample) * len(numeric) > MAX_CELLS:
            raise InputError(f"tests on several inputs take {MAX_CELLS:,} cells at most")
        seen = self.seen[np.ix_(self.sample, np.array(numeric, int))]
        self._means, self._spreads = seen.mean(axis=0), seen.std(axis=0)
        standard = in_words(((seen - self._means) / self._spreads).T).swapaxes(1, 2)
        places = {i: k for k, i in enumerate(numeric)}
        bases = np.array([places.get(i, -1) for i, _ in self._tests], np.int32)
        middles = np.array([gap.mean() for _, gap in self._tests])
        levels = (middles - np.append(self._means, 0)[bases]) / np.append(self._spreads, 1)[bases]
        self.data = Conditions(
            tests._replace(firsts=usable[0], counts=usable[1], width=usable[2]),
            padded(columns, 16),
            padded(standard, 16 if len(numeric) else 1),
            padded(bases, 4096),
            padded(levels, 4096),
            jnp.array([len(nominal), len(numeric)], jnp.int32),
        )

    def splits_of(self, individual: Population) -> Expression:
        primitives, genome = self.vocabulary.primitives, individual.genomes
        nodes = zip(genome.tokens[0], genome.values[0], individual.extras.tolist(), strict=True)
        terms: list[Any] = []

        def read() -> Any:
            token, value, number = next(nodes)
            parts = [read() for _ in range(primitives.arities[token])]
            match name := primitives.names[token]:
                case "above":
                    terms[:] = [number]
                    return self.test(number)
                case "oblique":  # the test that was read last is the one under it
                    terms.append((number, weight_of(parts[2])))
                    return self._oblique_test(*terms)
                case "opposite":
                    return negated(parts[0])
                case "both" | "either" | "if":
                    return Expression({"both": "min", "either": "max"}.get(name, name), (*parts,))
                case "then":
                    return [parts[0], *([] if parts[1] == LEAF else parts[1])]
                case "by":
                    return _by_value(self._nominal[number], [] if parts[1] == LEAF else parts[1])
            return LEAF if name == "leaf" else float(value)

        return read()

    def _oblique_test(self, number: int, *terms: tuple[int, float]) -> Expression:
        """An oblique test in the columns' units, with the fewest digits that keep its split."""
        (tested, gap), weights = self._tests[number], np.zeros(len(self._numeric))
        if tested not in self._numeric:
            return self.test(number)
        base = self._numeric.index(tested)
        for k, weight in ((base, 1.0), *terms):
            weights[k] += weight
        level = (gap.mean() - self._means[base]) / self._spreads[base]
        used = np.flatnonzero(weights) if weights.any() else np.zeros(1, int)
        inputs, own = np.array(self._numeric)[used], weights[used] / self._spreads[used]
        passed = (self.seen[:, inputs] - self._means[used]) @ own > level
        above = passed if own[0] > 0 else ~passed
        for total in _sums(inputs, own / (own[0] or 1)):
            values = self.values(total)
            low, high = values[~above].max(initial=-1e300), values[above].min(initial=1e300)
            if low < high:
                break
        test = Expression("-", (total, Expression(short_between(low, high))))
        return test if own[0] > 0 else negated(test)


class GeneralTrees(ConditionTask):
    """Evolves a decision tree whose splits may be logical, oblique or multiway."""

    name = "general_tree"
    max_splits: int = setting(12, "the most inputs in all of a tree's tests together", 1, 100)
    logic: bool = setting(False, "whether a tree's conditions may have and, or and not")
    max_variables: int = setting(1, "how many numeric inputs one test may weigh and add", 1, 3)
    multiway: bool = setting(False, "whether a nominal column has a branch for each value")

    def prepare(self, config: ConfigDict) -> None:
        super().prepare(config)
        inputs = [self.examples.schema.inputs[f"x{k}"] for k in self.examples.kept]
        columns = itertools.groupby(range(len(inputs)), lambda i: inputs[i].column)
        nominal = [own for _, x in columns if len(own := [*x]) > 1] if self.multiway else []
        varies = self.seen[self.sample].std(axis=0) > 0
        numeric = [i for i, x in enumerate(inputs) if x.category is None and varies[i]]
        most = min(self.max_variables, len(numeric))
        tests = ["<one>", "<two>", "oblique(<two>, <const>, <const>)"][: max(most, 1)]
        rules = {"tree": ["leaf"]}
        if sum(map(len, nominal)) < len(inputs):
            rules["tree"].append("if(<condition>, <tree>, <tree>)")
        if nominal:
            rules["tree"].append("by(<const>, <branches>)")
            rules["branches"] = ["leaf", "then(<tree>, <branches>)"]
        rules["condition"], rules["test"] = ["<test>"] * 4, tests
        if self.logic:
            joins = ["both(<test>, <condition>)", "either(<test>, <condition>)", "opposite(<test>)"]
            rules["condition"] += joins
            rules["test"].append("(<condition>)")
        rules["one"] = ["above(<const>, <const>)"]
        if most > 1:
            rules["two"] = ["oblique(<one>, <const>, <const>)"]
        grammar = "\n".join(f"<{name}> ::= {' | '.join(own)}" for name, own in rules.items())
        self.use_grammar(grammar, nominal, numeric if most > 1 else [])

    def problem(self, genome: Representation, per_case: bool = False) -> Problem:
        return condition_problem.trees(genome.primitives, self.max_splits)


def _by_value(inputs: list[int], branches: list[Expression]) -> Expression:
    """A multiway split as nested `if`s. The last branch also takes values new to training."""
    *arms, (_, tree) = zip(inputs, itertools.chain(branches, itertools.repeat(LEAF)), strict=False)
    for i, branch in reversed(arms):
        tree = Expression("if", (Expression(f"x{i}"), branch, tree))
    return tree


def _sums(inputs: np.ndarray, weights: np.ndarray) -> Iterator[Expression]:
    """Yields a weighted sum of inputs, rounded to ever more digits. The first weight is 1."""
    for digits in (1, 2, 3, 4, 6, 9):
        total = Expression(f"x{inputs[0]}")
        for i, weight in zip(inputs[1:], weights[1:], strict=True):
            factor, term = Expression(float(f"{abs(weight):.{digits}g}")), Expression(f"x{i}")
            term = term if factor.head == 1 else Expression("*", (factor, term))
            total = Expression("+" if weight > 0 else "-", (total, term))
        yield total
