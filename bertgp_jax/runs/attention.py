"""What a finished run's encoder attends to in its champion."""

from pathlib import Path
from typing import Any

import jax
import msgspec
import numpy as np

from bertgp_jax.backend.programs import Program
from bertgp_jax.errors import InputError
from bertgp_jax.genomes.primitives import CONSTANT, PAD
from bertgp_jax.io.files import csv_text, typed
from bertgp_jax.io.locks import locked
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.reports import attention as pictures
from bertgp_jax.runs.config.loading import flatten
from bertgp_jax.runs.store import checkpoint, folder
from bertgp_jax.runs.store.result import Result
from bertgp_jax.surrogates.sequences import Sequence


class _Header(msgspec.Struct):
    tokens: list[str]
    width: int
    layers: int
    heads: int
    feed_forward: int


def champion_attention(workdir: str | Path, layer: int | None = None) -> pictures.Attention:
    """The last encoder's attention over the champion, by default in the layer that guided.

    It reads the folder alone, so it needs none of the run's plug-ins. It shows the champion before
    any simplification, or an ensemble's first member.
    """
    from flax.traverse_util import unflatten_dict  # slow to import

    from bertgp_jax.surrogates.encoder import Encoder, attention_received

    path = Path(workdir)
    if not (path / folder.RESULT).exists():
        raise InputError(f"{path}: no {folder.RESULT} here; is it the folder of a finished run?")
    config = folder.Record.load(path).config
    result = Result.load(path)
    if not result.completes(config["generations"]):
        raise InputError(f"{path}: the run has not finished its further generations")
    if not (path / folder.ENCODER).exists():
        raise InputError(f"{path}: this run trained no encoder; bert_ssgp and quick do")
    weights, header = checkpoint.load(path / folder.ENCODER)
    typed(header, _Header, path / folder.ENCODER, "an encoder")
    if layer is None:
        layer = typed(flatten(config).get("guidance.layer"), int, path / folder.CONFIG, "a config")
    if not -header["layers"] <= layer < header["layers"]:
        raise InputError(f"no layer {layer}: the encoder has {header['layers']}, counted from 0")

    evolved = result.members[0] if result.members else result.unsimplified or result.rules
    nodes = [*map(_nodes, header.get("shown", evolved.values()))]
    names, depths = zip(*(node for tree in nodes for node in tree), strict=True)
    sizes = dict(zip(result.rules, map(len, nodes), strict=False))
    known = header["tokens"]
    tokens = [known.index(name) if name in known else CONSTANT for name in names]
    shape = (header[key] for key in ("width", "layers", "heads", "feed_forward"))
    encoder = Encoder(len(known), len(weights["params/position"]), len(nodes), *shape)

    @Program
    def attend(params: Any, sequence: Sequence) -> tuple[jax.Array, jax.Array]:
        outputs: Any = encoder.apply(params, sequence)
        maps = outputs[1][layer]
        return maps, attention_received(maps, sequence.tokens != PAD)

    sequence = Sequence(
        *jax.device_put((np.array(tokens), np.repeat(range(len(nodes)), [*sizes.values()])))
    )
    maps, scores = jax.device_get(attend(unflatten_dict(weights, sep="/"), sequence))
    return pictures.Attention(names, np.array(depths), sizes, maps, scores)


def _nodes(rule: str) -> list[tuple[str, int]]:
    """The labels and depths of an s-expression that a run wrote, whatever its plug-ins."""
    nodes, open_calls = [], 0
    for word in rule.split():
        nodes.append((word.strip("()"), open_calls + 1))
        open_calls += word.count("(") - word.count(")")
    return nodes


def write_attention(attention: pictures.Attention, out: Path) -> None:
    """Writes the pictures, and their numbers as CSV."""
    nodes = [
        {"tree": role, "node": attention.labels[i]}
        | {"depth": int(attention.depths[i]), "score": float(attention.scores[i])}
        for role, tree in attention.trees.items()
        for i in range(tree.start, tree.stop)
    ]
    with locked(out):
        write_atomically(out / "heads.png", pictures.plot_heads(attention))
        write_atomically(out / "shares.png", pictures.plot_shares(attention))
        write_atomically(out / "trees.png", pictures.plot_trees(attention))
        write_atomically(out / "shares.csv", csv_text(pictures.shares(attention)))
        write_atomically(out / "nodes.csv", csv_text(nodes))
