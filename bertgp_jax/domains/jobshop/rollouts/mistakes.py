"""The kinds of decision in which rollouts do better than the rules."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from bertgp_jax.backend.batching import rows
from bertgp_jax.domains.jobshop.rollouts.weighing import WATCHED, Weighed

_WORDS = {
    "routing": {"PT": ("is quicker", "is slower"), "EA": ("is free sooner", "is free later")},
    "sequencing": {
        "PT": ("is shorter", "is longer"),
        "MSL": ("has less time to spare", "has more time to spare"),
        "LRW": ("has less work after it", "has more work after it"),
    },
}
"""The words for a value that is lower, and higher, than that of the rule's choice."""
_SUBJECTS = {"routing": "a machine that", "sequencing": "an operation that"}


def watched_terminals(due_dates: bool) -> tuple[str, ...]:
    """Returns the terminals by which a better candidate is compared with the rule's choice."""
    return "PT", "EA", "MSL" if due_dates else "LRW"


def mistakes(log: Weighed, watched: Sequence[str]) -> Counter[Any]:
    """Sums up where rollouts overruled the rules in one run.

    The key `role` counts the decisions. `(role, kind, "turned")` counts those that were overruled,
    and `(role, kind, "loss")` sums what the rule's choice cost.

    The best of several noisy means looks better than it is. So the candidate that one half of the
    futures prefers is priced on the other half.
    """
    sums: Any = Counter()
    for place, role in enumerate(("sequencing", "routing")):
        seen = rows(log, (slice(None), place))
        for at in np.flatnonzero((seen.size > 1) & (seen.size <= WATCHED)):
            each = rows(seen, at)
            sums[role] += 1
            sums[role, _kind(role, each, each.chosen, watched), "turned"] += each.chosen != each.own
            for half, other in (each.halves, each.halves[::-1]):
                if half[best := half[: each.size].argmin()] < half[each.own]:
                    loss = (other[each.own] - other[best]) / 2
                    sums[role, _kind(role, each, best, watched), "loss"] += loss
    return sums


def table(sums: Counter[Any]) -> list[dict[str, Any]]:
    """Returns a row for each kind of mistake, the costliest first, with its shares.

    The shares are of its role's decisions, and of the whole loss.
    """
    kinds = dict.fromkeys(key[:2] for key in sums if isinstance(key, tuple))
    losses = {kind: float(sums[*kind, "loss"]) for kind in kinds if sums[*kind, "loss"] > 0}
    return [
        {
            "role": role,
            "better": kind,
            "share_of_choices": float(sums[role, kind, "turned"] / sums[role]),
            "share_of_loss": loss / sum(losses.values()),
        }
        for (role, kind), loss in sorted(losses.items(), key=lambda entry: -entry[1])
    ]


def _kind(role: str, decision: Weighed, better: Any, watched: Sequence[str]) -> str:
    changes = decision.terminals[:, better] - decision.terminals[:, decision.own]
    gaps = dict(zip(watched, changes, strict=True))
    words = [pair[int(gaps[name] > 0)] for name, pair in _WORDS[role].items() if gaps.get(name)]
    return f"{_SUBJECTS[role]} {' and '.join(words) or 'looks the same'}"
