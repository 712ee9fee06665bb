"""Groups a history's orders by week. Weeks are held out for the test, and give its uncertainty."""

from typing import NamedTuple

import numpy as np

from bertgp_jax.domains.jobshop.formats.calendar import DAY
from bertgp_jax.domains.jobshop.formats.shop import Shop
from bertgp_jax.io.durations import UNITS

_FEWEST_WEEKS = 4
_ORDERS, _MOST_PERIODS = 25, 32
"""A period that stands for a week has this many orders, or more in a long history."""


class Weeks(NamedTuple):
    """The week of each order of a history.

    Attributes:
        numbers: `[orders]` Ascending. The last week is 0, so only the first can be incomplete.
        name: `week`, or `period` where equal numbers of orders stand for weeks.
    """

    numbers: np.ndarray
    name: str


def weeks_of(shop: Shop) -> Weeks:
    """Counts weeks back from the last release.

    Where times have no unit, or span under four weeks, it counts periods of orders instead. Orders
    that were released together stay together.
    """
    release = np.array([job.release for job in shop.jobs], float)
    if shop.unit:
        seconds = release * UNITS[shop.unit]
        if shop.clock and (calendar := shop.clock.calendar):
            seconds = np.array([calendar.elapsed(round(x, 3), is_end=False) for x in seconds])
        numbers = -((seconds[-1] - seconds).round() // (7 * DAY)).astype(int)
        if len(np.unique(numbers)) >= _FEWEST_WEEKS:
            return Weeks(numbers, "week")
    count = len(release)
    size = max(min(_ORDERS, count // _FEWEST_WEEKS), count // _MOST_PERIODS, 1)
    later = count - np.searchsorted(release, release, "right")
    return Weeks(-(later // size), "period")
