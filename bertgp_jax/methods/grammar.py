"""Grammar-guided GP (Whigham, 1995): the trees of a user's grammar, in any domain."""

import importlib.resources
from pathlib import Path

from bertgp_jax.errors import InputError, located
from bertgp_jax.genomes.tree import bnf
from bertgp_jax.io.files import read_text
from bertgp_jax.methods.order import Order
from bertgp_jax.runs.config.methods import plain_recipe
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod
from bertgp_jax.settings import setting

PACKAGED = ("caffeine", "rational")


class UsersGrammar(SearchMethod):
    """Restricts the trees to those that the grammar in `config.trees.grammar` derives."""

    name, group, order = "grammar", "trees", Order.REPRESENTATION
    needs, excludes = ("trees",), ("typed", "coevolution", "features.selection")
    grammar: str | None = setting(None, "a grammar in BNF, its file, `caffeine` or `rational`")

    def is_on(self, recipe: Recipe) -> bool:
        """Whether the config gives a grammar."""
        return self.grammar is not None

    def apply(self, recipe: Recipe) -> Recipe:
        """Reads the grammar, and starts a new recipe whose trees follow it."""
        config, task, words = recipe.config, recipe.task, recipe.genome.vocabulary
        if words.grammar:
            raise InputError(f"the scenario {config.scenario} has a grammar of its own")
        source, text = _text_of(self.grammar or "")
        # The folder records the text, because a file can change.
        config = recipe.with_settings({"trees.grammar": text}).config
        terminals, functions = words.primitives.terminals, task.all_primitives.functions
        with located(source):
            primitives, grammar = bnf.read(text, terminals, functions, task.input_names())
        trees, depth, nodes = recipe.genome.of(config), grammar.depths[0].min(), grammar.closing[0]
        if depth > trees.max_depth or nodes > trees.max_nodes:
            raise InputError(
                f"{source}: its shallowest formula has depth {depth} and {nodes:,} nodes; raise "
                "config.trees.max_depth and config.trees.max_nodes to that"
            )
        trees.load(words._replace(primitives=primitives, grammar=grammar))
        return plain_recipe(config, task, trees)


def _text_of(given: str) -> tuple[str, str]:
    """Returns the grammar's name for messages, and its text."""
    if given.lower() in PACKAGED:
        file = importlib.resources.files("bertgp_jax.genomes") / f"grammars/{given.lower()}.bnf"
        return given, file.read_text("utf-8")
    if bnf.ARROW.search(given) or "\n" in given or "<" in given or not given.strip():
        return "the grammar", given
    return given, read_text(Path(given), 4 * bnf.MAX_CHARACTERS)


PLUGINS = (UsersGrammar,)
