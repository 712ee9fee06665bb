"""The attention of a finished run's encoder over its champion."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import msgspec
import numpy as np

from bertgp_jax.backend.programs import Program
from bertgp_jax.errors import InputError
from bertgp_jax.genomes.primitives import CONSTANT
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
    """Computes the last encoder's attention over a finished run's champion.

    It reads the folder alone, so it needs none of the run's plug-ins. It shows the champion before
    any simplification, or an ensemble's first member.

    Args:
        workdir: The run's folder.
        layer: The encoder's layer, from 0 or back from -1; by default the one that guided.
    """
    from bertgp_jax.surrogates.encoder import attention_received  # Flax is slow to import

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
    evolved = result.members[0] if result.members else result.unsimplified or result.rules
    shown = header.get("shown", [*evolved.values()])
    if "attention" in weights:  # saved by the run, for a user's own module
        layers = weights["attention"]
    else:
        layers = _attention(weights, header, sequence_of(shown, header["tokens"]), len(shown))
    if not len(layers):
        raise InputError(f"{path}: this run's encoder gives a score, but no attention")
    if not -len(layers) <= layer < len(layers):
        raise InputError(f"no layer {layer}: the encoder has {len(layers)}, counted from 0")
    nodes = [*map(_nodes, shown)]
    names, depths = zip(*(node for tree in nodes for node in tree), strict=True)
    sizes = dict(zip(result.rules, map(len, nodes), strict=False))
    scores = np.asarray(attention_received(layers[layer], jnp.ones(len(names), bool)))
    return pictures.Attention(names, np.array(depths), sizes, layers[layer], scores)


def sequence_of(rules: Iterable[str], known: list[str] | tuple[str, ...]) -> Sequence:
    """Converts an individual's s-expressions to an unpadded sequence of indices into `known`."""
    labels = [[label for label, _ in _nodes(rule)] for rule in rules]
    tokens = [known.index(x) if x in known else CONSTANT for tree in labels for x in tree]
    segments = np.repeat(range(len(labels)), [*map(len, labels)])
    return Sequence(*jax.device_put((np.array(tokens), segments)))


def _attention(weights: Any, header: Any, sequence: Sequence, trees: int) -> np.ndarray:
    """Computes the paper's encoder's `[layers, heads, S, S]` attention from saved weights."""
    from flax.traverse_util import unflatten_dict

    from bertgp_jax.surrogates.encoder import Encoder

    shape = (header[key] for key in ("width", "layers", "heads", "feed_forward"))
    encoder = Encoder(len(header["tokens"]), len(weights["params/position"]), trees, *shape)
    attend = Program(lambda params, sequence: encoder.apply(params, sequence)[1])
    return np.asarray(attend(unflatten_dict(weights, sep="/"), sequence))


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
