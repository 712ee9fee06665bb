"""Finds the shops in files and folders, and the format of each."""

import functools
from collections.abc import Iterable
from pathlib import Path

from bertgp_jax.domains.jobshop.formats import benchmarks
from bertgp_jax.domains.jobshop.formats.mappings import FLOOR_TABLES, TABLES
from bertgp_jax.domains.jobshop.formats.orders import orders_shop
from bertgp_jax.domains.jobshop.formats.sheets import named_tables, orders_score, with_all_problems
from bertgp_jax.domains.jobshop.formats.shop import FORMATS, Options, Shop
from bertgp_jax.errors import InputError, first_few, questions, unknown
from bertgp_jax.io import tables, workbooks
from bertgp_jax.io.cells import natural_order
from bertgp_jax.io.files import decode, read_bytes, split_part
from bertgp_jax.io.ignoring import column_flag, without_ignored

_PROSE = (".md", ".rst", ".pdf", ".html", ".png", ".py", ".json")


def read_shop(name: str | Path, options: Options = Options()) -> Shop:
    """Reads the one shop of a file, or of `FILE#INSTANCE`."""
    with questions():
        return _read_file(name, options, only_one=True)[0]


def read_shops(names: Iterable[str | Path], options: Options = Options()) -> list[Shop]:
    """Reads every shop of these files, and of the files directly in these folders."""
    files = [file for name in names for file in _files(name, options)]
    with questions():
        return [shop for file in files for shop in _read_file(file, options, only_one=False)]


def _files(name: str | Path, options: Options) -> list[str | Path]:
    if not Path(name).is_dir():
        return [name]
    others = {split_part(x)[0].resolve() for kind in TABLES if (x := getattr(options, kind))}
    files: list[str | Path] = [
        path
        for path in sorted(Path(name).iterdir(), key=lambda path: natural_order(path.name))
        if path.is_file() and path.resolve() not in others and path.suffix.lower() not in _PROSE
        if not path.name.upper().startswith((".", "~$", "README", "LICENSE", "LICENCE"))
    ]
    if not files:
        raise InputError(f"{name}: the folder holds no shops")
    return files


def _read_file(name: str | Path, options: Options, only_one: bool) -> list[Shop]:
    path, part = split_part(name)
    is_workbook = workbooks.is_workbook(data := read_bytes(path, tables.MAX_BYTES))
    others = named_tables(options, path if is_workbook else None)
    score = orders_score(options, "routings" in others)

    def shop_of(table: tables.Table, name: str) -> list[Shop]:
        read = functools.partial(orders_shop, name, options)
        kept = {k: _kept(each, k, options) for k, each in {"orders": table, **others}.items()}
        return [with_all_problems(read, kept)]

    if is_workbook:
        table = tables.read_table(path, score, part or options.sheet)
        return shop_of(table, f"{path.name}#{part}" if part else path.name)

    text = decode(data, path, options.encoding)
    kind, text = options.format, benchmarks.unlabelled(text)
    if kind is None and ("routings" in others or tables.best_delimiter(text, score)[0] > 1):
        kind = "orders"
    blocks = [] if kind == "orders" else benchmarks.blocks(text, str(path))
    if kind == "orders" or (kind is None and not blocks):
        return shop_of(tables.text_table(text, str(path), score), path.name)
    if not blocks:
        raise InputError(f"{path}: no line holds only numbers, so it is not a {kind} instance")

    if others or options.shifts:
        raise InputError(
            f"{path}: shifts and the floor's tables go with orders, not with a benchmark"
        )
    kind = kind or ("flexible" if path.suffix.lower() == ".fjs" else None)
    formats = [kind] if kind else [name for name in FORMATS if name != "orders"]
    chosen = _chosen(blocks, part or options.instance, path)
    if only_one and len(chosen) > 1:
        listed = first_few([block.name for block in blocks], 12)
        if blocks[0].name == "1":  # a stray line of text can make one instance look like two
            benchmarks.read_block(blocks[0], "", formats)
        raise InputError(f"{path} holds {len(blocks)} instances ({listed}); give --instance")
    return [
        benchmarks.read_block(
            block, f"{path.name}#{block.name}" if len(blocks) > 1 else path.name, formats
        )
        for block in chosen
    ]


def _kept(table: tables.Table, option: str, options: Options) -> tables.Table:
    """Applies `--without` to a table, and asks about any cells that have no heading."""
    kind = option if option in FLOOR_TABLES else ""
    table = without_ignored(table, options.without, kind)
    if table.beyond:
        remedy = " ".join(column_flag(table, column, kind) for column in sorted(table.beyond))
        options.doubt(
            f"{table.source}, line {min(table.beyond.values())}: it has cells beyond the header's "
            f"last column; give them headings, or give {remedy} to go on without them"
        )
    return table


def _chosen(blocks: list[benchmarks.Block], name: str | None, path: Path) -> list[benchmarks.Block]:
    if name is None:
        return blocks
    named = [block for block in blocks if block.name.casefold() == name.casefold()]
    numbered = [block for i, block in enumerate(blocks, start=1) if str(i) == name]
    if not named and not numbered:
        raise InputError(f"{path}: {unknown('instance', name, [b.name for b in blocks[:100]])}")
    return (named or numbered)[:1]
