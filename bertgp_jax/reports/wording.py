"""Numbers and names as a page shows them to people."""

from collections.abc import Iterator, Sequence

_OFFSETS = 100
"""How far into the names a part that tells them apart is looked for."""


def rounded(value: float) -> str:
    """Writes a number with at most two decimals, or three digits if it is below 1.

    >>> rounded(18.411111), rounded(1200.0), rounded(0.012345)
    ('18.41', '1,200', '0.0123')
    """
    if 0 < abs(value) < 1:
        return f"{value:.3g}"
    return f"{value + 0.0:,.2f}".rstrip("0").removesuffix(".")


def amount(value: float, plural: str) -> str:
    """A rounded number with its noun or unit, which is given in a plural that ends in s.

    >>> amount(1, "jobs"), amount(2.5, "hours")
    ('1 job', '2.5 hours')
    """
    number = rounded(value)
    return f"{number} {plural.removesuffix('s') if number == '1' else plural}"


def shortened(names: Sequence[str], width: int) -> list[str]:
    """The names, all cut in one way to at most `width` characters, and still all different.

    Where no cut keeps them apart, they stay whole.

    >>> shortened(["2026-1000-manifold", "2026-1001-manifold", "spare"], 10)
    ['2026-1000…', '2026-1001…', 'spare']
    """
    count = len({*names})
    return next((cut for cut in _cuts(names, width) if len({*cut}) == count), [*names])


def _cuts(names: Sequence[str], width: int) -> Iterator[list[str]]:
    """Yields ways to shorten the names: keeping their starts, then their ends, then a middle."""
    for head in (width - 1, *range(width // 2, -1, -1)):
        tail = width - 1 - head
        yield [x if len(x) <= width else f"{x[:head]}…{x[len(x) - tail :]}" for x in names]
    for offset in range(1, min(max(map(len, names)) - width + 2, _OFFSETS)):
        yield [x if len(x) <= width else f"…{x[offset : offset + width - 2]}…" for x in names]
