"""Which runs of a task can share their compiled programs."""

from typing import Any, ClassVar

TEST_KEYS = ("objective", "objectives", "reference", "test_instances")
"""The general config keys that decide a test, with the scenario, its files and the task's keys."""


class ProgramKeys:
    """The part of a `Task` that tells the runner when it must compile again.

    Attributes:
        programs_kept: How many of the task's compiled searches stay in memory.
        data: Arrays that the compiled search takes as an argument, so that one program serves many
            data sets. They are the problem's first state.
    """

    programs_kept: ClassVar[int] = 2
    data: Any = None

    def program_key(self, config: dict[str, Any]) -> Any:
        """The part of the config that the compiled search depends on."""
        return config

    @property
    def test_key(self) -> str | None:
        """Runs with equal keys share the programs that test rules. With None, no runs do."""
        return None
