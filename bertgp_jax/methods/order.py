"""The order in which the packaged methods change a recipe, with the reason for each place."""

import enum


class Order(enum.IntEnum):
    """Values for `SearchMethod.order`. Methods apply from the lowest.

    Order matters in three ways. A later method reads the settings and slots that an earlier one
    has set. Its fitness transform acts on the result of the earlier ones. And its `around_`
    wrapper encloses theirs. A method that `provides` something needs no place, because it is
    applied just before the first method that needs it. Any integer will do; the default is 0.
    """

    REPRESENTATION = -20
    """Typed trees and grammars. They make a new recipe, which discards all earlier changes."""
    DEFAULT_SELECTION = -10
    """The tournament. It precedes 0, so that a user's method can wrap or replace it."""
    SEVERAL_OBJECTIVES = 5
    """Turns a Pareto search on, so it precedes `PARETO`."""
    NICHE_ENSEMBLE = 10
    """Turns clearing on, so it precedes `NICHING`."""
    PROPOSER = 20
    """Replaces the slot `regrow`, which guided mutation then reads."""
    GUIDANCE = 25
    """Builds the guided operators from the slots `regrow` and `node_scores`."""
    DIMENSIONS = 30
    """The dimension penalty is in the objective's units, so it precedes transforms that rank."""
    SIZE_CONTROL = 40
    """Parsimony adjusts the fitness that a Pareto search or clearing then ranks."""
    PARETO = 50
    """Turns the fitness into ranks, and restricts the selection to the archive."""
    DOUBLE_TOURNAMENT = 55
    """Wraps the selection, including a Pareto search's restriction of it."""
    NICHING = 60
    """Chooses the winners of each niche by the fitness that all other transforms have shaped."""
    SURROGATE = 65
    """Fills the slot `surrogate`."""
    PRESELECTION = 70
    """Turns itself on if that slot is filled."""
    ENSEMBLE = 80
    """Restarts or splits the finished search, using the `sample` and `elites` set so far."""
    START_AND_FINISH = 90
    """Seeding, feature selection and simplification, which start and finish the search.

    They follow the ensembles, because co-evolution withdraws the offer to take given rules.
    """
    LEXICASE = 1000
    """Refuses any fitness transform, so it comes when all have been added."""
    RACING = 1010
    """Cannot serve a method that needs each instance's cost, so it follows them all."""
