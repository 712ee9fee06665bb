"""Evolves a general pair on islands, and chooses among their survivors on validation shops."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from bertgp_jax.backend import machine
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.jobshop import get_scenario
from experiments.studies.general.search import LANGUAGE, Shops, evolve


class Aim(NamedTuple):
    """What one pair is evolved for.

    Attributes:
        reference: The hand-made pair that sets each shop's unit of time.
        terminals: Those that each role's rule may read, separated by spaces.
        starts: The sequencing rules of the first pairs. All route by the completion time.
        epochs: In each, this many islands breed this many children from the last one's survivors.
    """

    scenario: str
    reference: tuple[str, str]
    terminals: tuple[str, str]
    starts: tuple[str, ...]
    epochs: tuple[tuple[int, int], ...]


_ROUTING = "PT SET TRT W EA WIQ NIQ LOAD EXC DRAG INC BLK NDL"
_SEQUENCING = "PT SET W WIQ NIQ LOAD EXC DRAG BLK NDL NEA NPT WKR LRW"
_DATED = " MSL SPARE RISK WRISK LATE PUSH IHARM"
AIMS = {
    "GENERAL": Aim(
        "mixed",
        ("CT", "WCOVERT"),
        (_ROUTING + _DATED, _SEQUENCING + _DATED + " SLACK"),
        ("(PT + SET) / W", "max(PT + SET, MSL) / W", "(PT + SET) * (WIQ + SPARE) / W"),
        ((4, 2500), (2, 5000)),
    ),
    "GENERAL_FLOW": Aim(
        "mixed_flow",
        ("CT", "WSPT"),
        (_ROUTING, _SEQUENCING),
        ("(PT + SET) / W", "(WKR + SET) / W"),
        ((2, 1500), (2, 2000)),
    ),
}
TRAINING_BLOCKS, VALIDATION_BLOCKS = 96, 250


def evolved(name: str, folder: Path, tiny: bool = False) -> tuple[Rules, float]:
    """Returns the pair for one of the `AIMS`, and its mean loss on the validation shops."""
    aim = AIMS[name]
    terminals = [own.split() for own in aim.terminals]
    scenario = get_scenario(aim.scenario, jobs=20) if tiny else get_scenario(aim.scenario)
    shops = Shops(scenario, {x for own in terminals for x in own}, aim.reference)
    blocks, further = (2, 2) if tiny else (TRAINING_BLOCKS, VALIDATION_BLOCKS)
    losses = shops.losses("train", blocks)
    pairs = [LANGUAGE.read_pair(("EA + PT + SET + TRT", rule)) for rule in aim.starts]
    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(machine.cores()) as pool:
        for epoch, (islands, children) in enumerate(aim.epochs):
            files = [folder / f"{name}-{epoch}-{island}.json" for island in range(islands)]
            given = losses, blocks, pairs, terminals, 5 if tiny else children
            running = [pool.submit(evolve, *given, file) for file in files]
            pairs = [pair for island in running for pair in island.result()]
    validation = shops.losses("validation", further)
    means = {pair: float(validation(pair, range(further)).mean()) for pair in pairs}
    return min(means.items(), key=lambda entry: entry[1])
