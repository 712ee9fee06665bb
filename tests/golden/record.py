"""Records the cases with whichever release is installed: `python -m tests.golden.record FOLDER`.

It writes `results.json`, and `runs.zip` with each run's folder after its first bred generation.
The committed ones are those of 2dc8ca9. Record a new case with the release that brings it, and
never record an old one again: a changed value is a changed result for users.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import bertgp_jax
from tests.golden import cases


def main(out):
    results = {}
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for run in cases.RUNS:
            results[run] = cases.pinned(bertgp_jax.run(cases.config_of(run), progress=False))
            begun = cases.config_of(run, generations=1)
            bertgp_jax.run(begun, scratch / "runs" / run, progress=False)
        for picture in list(scratch.rglob("*.png")):
            picture.unlink()
        shutil.make_archive(out / "runs", "zip", scratch / "runs")
        results["resumed sample"] = cases.pinned(cases.resumed_sample(scratch))
    results |= {name: cases.fitted(name) for name in cases.FITS}
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in results.items())
    (out / "results.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
