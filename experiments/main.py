"""The main job; the same as `bertgp run`.

python -m experiments.main --config=configs/bert_ssgp.py:HH --workdir=runs/hh
"""

from absl import app, flags

from bertgp_jax.cli import main as cli


def _pass_on(argv: list[str]) -> list[str]:
    """Leaves the flags to `bertgp`, so that both commands take the same and refuse the same."""
    flags.FLAGS([argv[0], "--verbosity=-1"])
    return argv


if __name__ == "__main__":
    app.run(lambda argv: cli.main(["run", *argv[1:]]), flags_parser=_pass_on)
