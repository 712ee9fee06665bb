"""Tells a planner what a shop's rules do: a named one in words, and any other as a formula."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from bertgp_jax.analysis.short_form import short_form
from bertgp_jax.domains.jobshop.terminals.language import ROLES, Language
from bertgp_jax.genomes.expression import infix

MEANINGS: Mapping[str, str] = {
    "CT": "the machine that would finish the operation first",
    "ET": "the machine on which the operation takes the least time",
    "EA": "the machine that will be free first",
    "SPT": "the shortest operation",
    "WSPT": "the shortest operation for its job's weight",
    "FIFO": "the operation that has waited longest",
    "FCFS": "the operation that has waited longest",
    "EDD": "the job with the earliest due date",
    "MS": "the job with the least slack, which is the time to its due date less its work left",
    "CR": "the job with the least time to its due date for its work left",
    "MWKR": "the job with the most work left",
    "MOD": "the operation that is due first, by its share of the job's time; of late ones the "
    "shortest",
    "WMOD": "the operation that is due first, or of late ones the shortest, for its job's weight",
    "ATC": "a short operation of an urgent job; urgency grows ever faster as slack runs out",
    "WATC": "a short operation of an urgent job of a high weight; urgency grows ever faster as "
    "slack runs out",
    "COVERT": "a short operation of an urgent job; urgency grows evenly as slack runs out",
    "WCOVERT": "a short operation of an urgent job of a high weight; urgency grows evenly as "
    "slack runs out",
    "PT+WINQ": "the operation with the least sum of its time and the work queued at its next step",
    "2PT+WINQ+NPT": "the operation with the least sum of twice its time, the work queued at its "
    "next step, and that step's time",
    "SL/RO": "the job with the least slack for each operation left",
    "GENERAL": "the choice of an evolved rule for any shop, which weighs times, queues, "
    "changeovers, due dates and weights",
    "GENERAL_FLOW": "the choice of an evolved rule for any shop, which weighs times, queues, "
    "changeovers and weights, but no due dates",
}
"""What each named rule chooses."""


class RuleKey(NamedTuple):
    """The description of one rule on a plan's page.

    Attributes:
        role: `routing` or `sequencing`.
        title: The rule's name, or else its formula.
        meaning: What a named rule chooses; "" for a formula.
        short_form: A shorter formula of the same value, or "".
        inputs: The meanings of a formula's terminals.
    """

    role: str
    title: str
    meaning: str
    short_form: str
    inputs: dict[str, str]


def keys_of(language: Language, texts: Sequence[str]) -> tuple[RuleKey, ...]:
    """Describes a routing and a sequencing rule, each a name or a text in any notation."""
    keys = []
    for number, (role, text) in enumerate(zip(ROLES, texts, strict=True)):
        rule, name = language.read(role, text), text.upper().replace(" ", "").strip()
        is_a_terminal = rule.label.upper() == name  # a plug-in may have taken a rule's name
        if name in MEANINGS and not is_a_terminal:
            keys.append(RuleKey(role, name, MEANINGS[name], "", {}))
            continue
        terminals = [language.by_name[each] for each in rule.terminals]
        short = short_form(language.primitives, rule, {x.name: x.signs[number] for x in terminals})
        inputs = {x.name: x.meaning or "your own input" for x in terminals}
        keys.append(RuleKey(role, infix(rule), "", infix(short) if short else "", inputs))
    return tuple(keys)


def meanings_among(pairs: Iterable[Sequence[str]]) -> dict[str, str]:
    """Returns the meanings of the named rules that these pairs use, the routing rules first."""
    names = (name for own in zip(*pairs, strict=True) for name in own)
    return {name: MEANINGS[name] for name in names if name in MEANINGS}
