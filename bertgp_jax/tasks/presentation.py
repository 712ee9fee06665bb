"""How a task's rules and results are shown, in a terminal and on the explanation page."""

import textwrap
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from ml_collections import ConfigDict

from bertgp_jax.genomes.expression import Expression, Rules, infix
from bertgp_jax.genomes.representation import Representation
from bertgp_jax.tasks.language import RuleLanguage


class Presentation(RuleLanguage):
    """The part of a `Task` that shows its results. Every member has a default.

    Attributes:
        page: The template of the explanation page. A task's own extends the default.
        rule_title: The heading of a printed rule, with places for its role, size and plural `s`.
        title: The scenario's name in a sweep, where a file says more than the config does.
    """

    page: ClassVar[str] = "reports/templates/explanation.html"
    rule_title: ClassVar[str] = "{} ({} node{})"
    title: str | None = None

    def labelled(self, rule: Expression) -> Expression:
        """The rule with the names that a reader knows, such as a table's headings."""
        return rule

    def show(self, rules: Rules, genome: Representation | None = None) -> str:
        """The rules as text for a terminal: as formulas, and in any notation of the genome's."""
        lines = []
        for role, rule in zip(self.roles, rules, strict=True):
            plural = "s" if rule.size > 1 else ""
            lines.append(self.rule_title.format(role.capitalize(), rule.size, plural))
            lines.append(textwrap.indent(textwrap.fill(infix(self.labelled(rule)), 96), "  "))
            if genome and (code := genome.listing(self.labelled(rule))):
                lines.append(textwrap.indent(code, "    "))
        return "\n".join(lines)

    def remarks(self, rules: Rules) -> list[str]:
        """Sentences on how tested rules do, beyond the objective."""
        return []

    def verdict(self, rules: Rules) -> dict[str, Any] | None:
        """A judgement of tested rules for result.json, if the task has one. `text` is printed."""
        return None

    def behaviours(self, evaluator: Any, individuals: Sequence[Rules]) -> np.ndarray:
        """`[individuals, n]` Rows that are close for rules that act alike, for the map of a run.

        A row is the individual's choices in recorded decisions. A task without decisions gives its
        ranks among the others on some instances.
        """
        parts = []
        for role, seen in enumerate(evaluator.decisions(individuals[-1])):
            choose = seen.choices(self.all_primitives)
            chosen = np.array([choose(rules[role]) for rules in individuals], int)
            marks = chosen[..., None] == np.arange(seen.real.shape[1])
            parts.append(chosen if seen.action else marks.reshape(len(chosen), -1))
        return np.hstack(parts).astype(float) if parts else evaluator.ranks(individuals, 20)

    def test_set(self, config: ConfigDict) -> str:
        """Words for the test set, such as "200 test instances of packing"."""
        return f"{config.test_instances:,} test instances of {config.scenario}"

    def unit_of(self, objective: str) -> str:
        """The words that follow the objective's value in a sentence, such as " minutes"."""
        return ""

    def page_values(self, rules: Rules) -> dict[str, Any]:
        """Further variables for the template of the task's own `page`."""
        return {}
