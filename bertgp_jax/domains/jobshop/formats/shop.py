"""A shop as its file names it, and the options that say how to read a file."""

import dataclasses
import datetime as dt
from collections.abc import Mapping
from typing import Any, NamedTuple

from bertgp_jax.domains.jobshop.instance import Job
from bertgp_jax.errors import InputError, unknown
from bertgp_jax.io import cells, durations
from bertgp_jax.io.dates import ORDERS

FORMATS = ("orders", "flexible", "classic", "taillard")


class Clock(NamedTuple):
    """Ties a shop's times to the calendar. Time runs on through nights and weekends."""

    start: dt.datetime
    unit: str

    def time(self, moment: dt.datetime) -> float:
        return (moment - self.start).total_seconds() / durations.UNITS[self.unit]

    def date(self, time: float) -> dt.datetime:
        """To the millisecond, which hides the rounding of the times' sums."""
        try:
            return self.start + dt.timedelta(
                milliseconds=round(time * durations.UNITS[self.unit] * 1e3)
            )
        except OverflowError:
            raise InputError(
                f"{time:g} {self.unit} after {self.start} is beyond the calendar; check the unit"
            ) from None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Shop:
    """Jobs with the names that their file gives them.

    Attributes:
        name: The file's, followed by the instance's where a file holds several.
        jobs: By release time; equal times stay in the file's order.
        job_names: In the order of `jobs`.
        operation_names: Of each job's operations.
        machines: The names of those in use, in natural order, which numbers them.
        has_due_dates: If not, each job's `due` is 0 and means nothing.
        clock: Present where the times are dates.
    """

    name: str
    jobs: list[Job]
    job_names: list[str]
    operation_names: list[list[str]]
    machines: list[str]
    has_due_dates: bool = False
    clock: Clock | None = None
    ignored_columns: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """How to read shops. Each is a flag, and a key of `config.files`; see docs/shops.md."""

    format: str | None = None
    instance: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    columns: tuple[str, ...] = ()
    routings: str | None = None
    unit: str | None = None
    start: str | None = None
    dates: str | None = None
    decimal: str | None = None
    due: str | None = None
    zero_time: str | None = None

    def __post_init__(self) -> None:
        choices: dict[str, tuple[str, ...]] = {
            "format": FORMATS,
            "dates": ORDERS,
            "decimal": cells.DECIMALS,
        }
        choices |= {"due": ("start-of-day", "end-of-day"), "zero_time": ("queue", "skip")}
        for key, known in choices.items():
            if getattr(self, key) not in (None, *known):
                raise unknown(f"--{key.replace('_', '-')}", getattr(self, key), known)
        if self.unit is not None:
            durations.checked_unit(self.unit)

    @classmethod
    def among(cls, settings: Mapping[str, Any]) -> "Options":
        return cls(**{field.name: settings[field.name] for field in dataclasses.fields(cls)})
