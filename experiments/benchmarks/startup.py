"""Benchmarks of whole commands, side by side with those of another release."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from experiments.benchmarks.timing import Numbers

ORDERS = Path(__file__).parents[2] / "examples/orders.csv"
RUN = ("run", "--config=bert_ssgp:HH")
SCHEDULE = ("schedule", str(ORDERS), "--routing=CT", "--sequencing=SPT")


def against(release: Path) -> dict[str, Numbers]:
    """Times each command here and in another checkout, in turns and on the same libraries."""
    roots = {"ours": Path(__file__).parents[2], "theirs": release.resolve()}
    with tempfile.TemporaryDirectory() as scratch:

        def seconds(who: str, *words: str) -> float:
            (folder := Path(scratch, who)).mkdir(exist_ok=True)
            own = {"PYTHONPATH": str(roots[who]), "BERTGP_CACHE": str(folder / "cache")}
            variables = {k: x for k, x in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
            began = time.perf_counter()
            command = [sys.executable, "-m", "bertgp_jax", *words]
            subprocess.run(
                command, cwd=folder, env=variables | own, capture_output=True, check=True
            )
            return time.perf_counter() - began

        def best(repeats: int, *words: str, cold: bool = False) -> Numbers:
            turns = []
            for turn in range(repeats):
                if cold:
                    for who in roots:
                        shutil.rmtree(Path(scratch, who))
                own = [word.format(turn=turn + 1) for word in words]
                turns.append({who: seconds(who, *own) for who in roots})
            return {who: min(turn[who] for turn in turns) for who in roots}

        return {
            "bertgp --help": best(3, "--help"),
            "run, empty cache": best(2, *RUN, "--workdir=first", cold=True),
            "another seed, warm cache": best(2, *RUN, "--workdir={turn}", "--config.seed=1"),
            "schedule, warm cache": best(4, *SCHEDULE),
        }
