"""Measures the ratios of docs/performance.md, and prints their table.

    python -m experiments.benchmark [--only=simulator,deap,...] [--against=CHECKOUT]
    python -m experiments.benchmark --only=first_run,best --against=CHECKOUT [--repeats=N]

It needs the `bench` extra, and Linux or macOS; only Linux can hold a process to one core.
Each measurement has a fresh process. Those marked for the default device use a GPU or TPU if
JAX finds one, and the others always use the CPU.

With --against, whole commands take turns with those of the other checkout. Unless --only names
some, these are all but `best` and `best_large`, which take an hour or more together.
"""

import argparse
import importlib
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import jax

from bertgp_jax.backend import machine
from bertgp_jax.reports.tables import markdown
from experiments.benchmarks import whole_commands
from experiments.benchmarks.timing import Numbers
from experiments.benchmarks.whole_commands import COMMANDS

GPJSS_SECONDS = 0.080
"""The Java GPJSS's time for one `large` simulation, measured elsewhere on this kind of machine."""
Rows = Iterator[list[str]]


def measure(
    name: str, *arguments: str, one_core: bool = False, cpu: bool = True, **variables: str
) -> Numbers:
    """Calls a function of `experiments.benchmarks` in a process of its own."""
    inherited = os.environ | variables | ({"JAX_PLATFORMS": "cpu"} if cpu else {})
    pinned = one_core and hasattr(os, "sched_setaffinity")
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "experiments.benchmark", "--call", name, *arguments],
        env=inherited | ({"JAX_NUM_CPU_DEVICES": "1"} if one_core else {}),
        preexec_fn=(lambda: os.sched_setaffinity(0, machine.affinity()[:1])) if pinned else None,
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(done.stdout) | {"wall": time.perf_counter() - began}


def duration(seconds: float) -> str:
    """Formats a time in s, ms or µs."""
    scale, unit = (1, "s") if seconds >= 0.1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def share(work: str, ours: float, theirs: float, other: str) -> list[str]:
    """Returns a row that gives our time as a share of the other's."""
    return [work, duration(ours), f"{other}: {duration(theirs)}", f"{ours / theirs:.2f}× its time"]


def speed_up(work: str, ours: float, theirs: float, other: str) -> list[str]:
    """Returns a row that says how many times faster we are than the other."""
    return [work, duration(ours), f"{other}: {duration(theirs)}", f"{theirs / ours:.3g}× faster"]


def simulator() -> Rows:
    """Compares the simulator with Numba and with GPJSS."""
    m = measure("simulator.small_shop", one_core=True)
    yield share(
        f"HH simulation, {m['nodes']:.0f} nodes a pair, one core", m["ours"], m["numba"], "Numba"
    )
    m = measure("simulator.large_shop", one_core=True)
    work = f"large simulation, {m['nodes']:.0f} nodes a pair, one core"
    yield share(work, m["ours"], m["numba"], "Numba")
    if m["timed_pair"]:
        yield speed_up("the same", m["ours"], GPJSS_SECONDS, "GPJSS, not rerun")


def environment() -> Rows:
    """Compares an episode with a simulation, and a network's decision with a rule's."""
    m = measure("environment.episodes", one_core=True)
    yield share("HH episode under scan, one core", m["usual"], m["simulation"], "simulate")
    yield share("the same at a capacity of 32", m["wide"], m["simulation"], "simulate")
    n = measure("environment.decision", one_core=True)
    by_rule = m["simulation"] / n["decisions"]
    yield share("a decision of the transformer", n["network"], by_rule, "a rule, with its events")


def deap() -> Rows:
    """Compares a whole run with DEAP and SimPy."""
    for where, one_core in (("all cores", False), ("one core", True)):
        m = measure("runs.against_deap", one_core=one_core)
        yield speed_up(f"gp:HH with its test, {where}", m["ours"], m["deap"], "DEAP + SimPy")
        yield speed_up(
            "the same, evolution only", m["ours_evolving"], m["deap_evolving"], "DEAP + SimPy"
        )


def cores() -> Rows:
    """Compares a generation on all cores with one on a single core."""
    m = measure("runs.cores")
    yield speed_up(
        f"a generation of 500 on large, {m['devices']} cores", m["every"], m["one"], "one"
    )


def stages() -> Rows:
    """Divides the time of a BERT-SSGP generation among its stages."""
    m = measure("runs.stages", cpu=False)
    yield share("bert_ssgp:HH, a further seed", m["bert_ssgp"], m["knn_gp"], "knn_gp:HH")
    names = {
        "training": "training the encoder",
        "attention": "attention scores",
        "breeding": "breeding and preselection",
        "simulation": "drawing and simulating",
    }
    for stage, name in names.items():
        part = m[stage] / sum(m[other] for other in names)
        yield [f"of a generation: {name}", duration(m[stage]), "", f"{part:.1%}"]
    yield share("training the encoder", m["training"], m["padded"], "padded minibatches")


def commands() -> Rows:
    """Times a first command, and a second one that finds its programs in the cache."""
    for preset in ("quick", "bert_ssgp"):
        with tempfile.TemporaryDirectory() as cache:
            first, second = (
                measure("runs.command", preset, cpu=False, BERTGP_CACHE=cache) for _ in "12"
            )
        yield [f"{preset}, first command", duration(first["wall"]), "", f"{first['memory']:.2f} GB"]
        yield share(f"{preset}, second command", second["wall"], first["wall"], "first")


def scaling() -> Rows:
    """Measures time and memory at large sizes."""
    m = measure("simulator.scaling", one_core=True)
    for size in ("population", "instances", "jobs", "tree size"):
        growth = f"{m[f'{size} time']:.1f}× time, {m[f'{size} memory']:.1f}× memory"
        yield [f"HH evaluation at 10× the {size}", "", "", growth]
    m = measure("runs.big_population")
    yield ["bert_ssgp:large, population 1,024", "", "", f"{m['memory']:.2f} GB"]
    yield [
        "then an encoder step at 510 tokens",
        duration(m["long_step"]),
        "",
        f"{m['long_memory']:.2f} GB",
    ]


def paths() -> Rows:
    """Compares the batchings of docs/accelerators.md. On a GPU it also times Table 1's sweep."""
    for scenario in ("HH", "large"):
        m = measure("gpu.rates", scenario, cpu=False)
        for path in (name for name in m if name != "wall"):
            work, rate = f"{scenario}, batching={path}", m[path]
            if isinstance(rate, str):
                yield [work, "", "", rate]
            else:
                yield [
                    work,
                    f"{rate:,.0f} a second",
                    "the cores",
                    f"{rate / m['host']:.3g}× their rate",
                ]
    if measure("gpu.is_there", cpu=False)["gpu"]:
        m = measure("gpu.table1", cpu=False)
        yield [f"Table 1's sweep, {m['runs']} runs", duration(m["seconds"]), "", ""]


def compared(command: whole_commands.Command, arguments: argparse.Namespace) -> Rows:
    """Compares a whole command with that of the other checkout."""
    first, roots = arguments.first_seed, (whole_commands.ROOT, arguments.against)
    seeds = range(first, first + (arguments.repeats or command.turns))
    yield whole_commands.row_of(command, *whole_commands.in_turns(command, roots, seeds))


GROUPS: dict[str, Callable[[], Rows]] = {
    group.__name__: group
    for group in (simulator, environment, deap, cores, stages, commands, scaling, paths)
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--only",
        help=f"some of {', '.join(GROUPS)}; and with --against, of {', '.join(COMMANDS)}",
    )
    parser.add_argument("--against", type=Path, help="the checkout to compare whole commands with")
    parser.add_argument("--repeats", type=int, help="the turns of each whole command")
    parser.add_argument(
        "--first-seed", type=int, default=whole_commands.FIRST_SEED, help="that of the first turn"
    )
    parser.add_argument("--call", nargs="+", help=argparse.SUPPRESS)
    return parser


def _chosen(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> list[str]:
    """Returns the names of the groups and commands to measure, or ends with a usage error."""
    names = [*GROUPS] if arguments.only is None else [*filter(None, arguments.only.split(","))]
    if not set(names) <= {*GROUPS, *COMMANDS}:
        parser.error(f"--only takes some of {','.join([*GROUPS, *COMMANDS])}")
    if arguments.repeats is not None and arguments.repeats < 1:
        parser.error("--repeats must be 1 or more")
    commands = [name for name in names if name in COMMANDS]
    if not arguments.against:
        if commands:
            parser.error(f"--only={commands[0]} needs --against=CHECKOUT")
        return names
    if not (arguments.against / "bertgp_jax/__main__.py").is_file():
        parser.error(f"--against: {arguments.against} is no checkout of bertgp_jax")
    return names if commands else names + [name for name, x in COMMANDS.items() if not x.is_long]


def main(words: Sequence[str] | None = None) -> None:
    """Runs the chosen benchmarks, or with `--call` one measurement."""
    parser = _parser()
    arguments = parser.parse_args(words)
    if arguments.call:
        (module, function), rest = arguments.call[0].split("."), arguments.call[1:]
        work = getattr(importlib.import_module(f"experiments.benchmarks.{module}"), function)
        print(json.dumps(work(*rest)))
        return

    parts, wholes = [["work", "time", "compared with", "result"]], [whole_commands.HEADER]
    for name in _chosen(parser, arguments):
        if name in GROUPS:
            table, rows = parts, GROUPS[name]()
        else:
            table, rows = wholes, compared(COMMANDS[name], arguments)
        for row in rows:
            print(*row, sep=" | ", file=sys.stderr)
            table.append(row)
    print(
        f"{machine.processor()}, {len(machine.affinity())} cores;",
        f"default device: {jax.devices()[0].device_kind};",
        f"Python {platform.python_version()}, jax {jax.__version__}",
    )
    for table in (parts, wholes):
        if len(table) > 1:
            print(f"\n{markdown(table)}")


if __name__ == "__main__":
    main()
