"""A task's rules as text: their roles and inputs, and how they are read and written."""

from collections.abc import Mapping, Sequence

from bertgp_jax.errors import InputError, located
from bertgp_jax.genomes import parsing
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.representation import Vocabulary


class RuleLanguage:
    """The part of a `Task` that says what its rules are written in.

    Attributes:
        roles: The names of an individual's rules.
        terminals: The rules' inputs, each with its meaning.
        units: The names of the base units, such as time.
        dimensions: Each terminal's exponents of the `units`, where they are known.
        signs: Which of "-0+" each terminal can have in each role, where that is known.
        vocabulary: The terminals and functions of evolved rules.
        all_primitives: The terminals and functions that a user's own rules may have.
    """

    roles: tuple[str, ...] = ("rule",)
    terminals: Mapping[str, str]
    units: tuple[str, ...] = ()
    dimensions: Mapping[str, tuple[float, ...] | None] = {}
    signs: Mapping[str, Sequence[str]] = {}
    vocabulary: Vocabulary
    all_primitives: Primitives

    def read(self, texts: Sequence[str]) -> Rules:
        """Parses a text for each role, in any notation."""
        rules = []
        for role, text in zip(self.roles, self.one_each(texts, self.roles), strict=True):
            with located(role):
                rules.append(parsing.read(self.all_primitives, text))
        return tuple(rules)

    def as_start(self, rules: Rules) -> Rules:
        """Given rules as a search starts from them. A task may replace inputs that never vary."""
        return rules

    def write(self, rules: Rules) -> dict[str, str]:
        """The rules' s-expressions by role. `read` parses them."""
        return dict(zip(self.roles, map(str, rules), strict=True))

    def input_names(self) -> Mapping[str, str]:
        """The terminals of evolved rules, keyed by the names that a user knows them by."""
        return {name: name for name in self.vocabulary.primitives.terminals}

    @staticmethod
    def one_each(texts: Sequence[str], roles: Sequence[str]) -> Sequence[str]:
        """Returns the texts, after checking that there is one for each role."""
        if len(texts) != len(roles):
            raise InputError(f"give a rule for {' and for '.join(roles)}; there are {len(texts)}")
        return texts
