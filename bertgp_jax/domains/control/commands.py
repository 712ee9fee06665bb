"""Control has no command of its own."""

from bertgp_jax.cli.commands import Commands


def add_to(commands: Commands) -> None:
    """Adds the flag `--policy` to the commands that take rules."""
    commands.add_role("policy", "a formula")
