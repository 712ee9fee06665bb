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
"""For a lower and a higher value than that of the rule's choice."""
_SUBJECTS = {"routing": "a machine that", "sequencing": "an operation that"}


def telling(due_dates: bool) -> tuple[str, ...]:
    """The terminals that tell the kinds apart."""
    return "PT", "EA", "MSL" if due_dates else "LRW"


def mistakes(log: Weighed, watched: Sequence[str]) -> Counter[Any]:
    """One run's sums: by role its choices, and by (role, kind, what) the `turned` and the `loss`.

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
    """The costliest first: each kind's share of its role's choices, and of all that is lost."""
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
