"""Evolves a general pair on islands, and chooses among their survivors on validation shops."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from bertgp_jax.analysis.algebra import simplified
from bertgp_jax.backend import machine
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.jobshop import get_scenario
from experiments.studies.general.search import LANGUAGE, Shops, evolve
from experiments.studies.general.variation import is_allowed


class Aim(NamedTuple):
    """What one pair is evolved for.

    Attributes:
        reference: The hand-made pair that sets each shop's unit of time.
        terminals: Those that each role's rule may read, separated by spaces.
        starts: The routing and the sequencing rules of the first pairs. They were written after
            shorter trials on the same training shops.
        epochs: In each, this many islands breed this many children from the last one's survivors.
        further: Routing rules that are also tried in validation, with the survivors' sequencing.
    """

    scenario: str
    reference: tuple[str, str]
    terminals: tuple[str, str]
    starts: tuple[tuple[str, ...], tuple[str, ...]]
    epochs: tuple[tuple[int, int], ...]
    further: tuple[str, ...] = ()


_ROUTING = "PT SET TRT W EA WIQ NIQ LOAD EXC DRAG INC BLK NDL"
_SEQUENCING = "PT SET W WIQ NIQ LOAD EXC DRAG BLK NDL NEA NPT WKR LRW APT"
_DATED = " MSL SPARE RISK WRISK LATE PUSH IHARM"
AIMS = {
    "GENERAL": Aim(
        "mixed",
        ("CT", "WCOVERT"),
        (_ROUTING + _DATED, _SEQUENCING + _DATED + " SLACK"),
        (
            ("EA + PT + SET + LATE + IHARM + BLK + EXC", "LATE + IHARM + PT + SET + BLK - MSL"),
            (
                "(PT + 3 * SET) * (APT + SPARE) * (WIQ + SPARE) / W",
                "(PT + 3 * SET) * (WKR + 3 * SPARE) / W",
                "(PT + NIQ * SET + SPARE + RISK) / W",
            ),
        ),
        ((4, 2500), (2, 4000)),
        ("EA + PT + SET + TRT + EXC + BLK + LATE + IHARM",),  # no survivor reads the transport
    ),
    "GENERAL_FLOW": Aim(
        "mixed_flow",
        ("CT", "WSPT"),
        (_ROUTING, _SEQUENCING),
        (("2 * EA + PT + DRAG + BLK + 3 * SET + TRT",), ("(PT + 3 * SET) / W", "(WKR + SET) / W")),
        ((2, 1500), (2, 1500)),
    ),
}
TRAINING_BLOCKS, VALIDATION_BLOCKS = 96, 250


def evolved(name: str, folder: Path, tiny: bool = False) -> tuple[Rules, float]:
    """Returns the pair for one of the `AIMS`, and its mean loss on the validation shops."""
    aim = AIMS[name]
    terminals = [own.split() for own in aim.terminals]
    scenario = get_scenario(aim.scenario, jobs=20) if tiny else get_scenario(aim.scenario)
    shops = Shops(scenario, {x for own in terminals for x in own}, aim.reference)
    blocks, held_out = (2, 2) if tiny else (TRAINING_BLOCKS, VALIDATION_BLOCKS)
    losses = shops.losses("train", blocks)
    pairs = [*map(LANGUAGE.read_pair, itertools.product(*aim.starts))]
    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(machine.cores()) as pool:
        for epoch, (islands, children) in enumerate(aim.epochs):
            files = [folder / f"{name}-{epoch}-{island}.json" for island in range(islands)]
            given = losses, blocks, pairs, terminals, 5 if tiny else children
            running = [pool.submit(evolve, *given, file) for file in files]
            pairs = [pair for island in running for pair in island.result()]
    pairs += [(LANGUAGE.read("routing", text), pair[1]) for text in aim.further for pair in pairs]
    pairs = [*dict.fromkeys(tuple(map(simplified, x)) for x in pairs if is_allowed(x))]
    validation = shops.losses("validation", held_out)
    means = {pair: float(validation(pair, range(held_out)).mean()) for pair in pairs}
    return min(means.items(), key=lambda entry: entry[1])
