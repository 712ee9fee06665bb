"""Finds which column of a table holds what, however its heading is spelled."""

from collections.abc import Collection, Mapping, Sequence

from bertgp_jax.errors import InputError, unknown
from bertgp_jax.io.tables import heading
from bertgp_jax.io.units import split_heading


def key_of(name: str) -> str:
    """Returns the key by which headings are compared. Punctuation alone, as `#`, is its own key."""
    return heading(name) or name


def mapping(
    entries: Sequence[str], roles: Collection[str], kind: str = "", kinds: Collection[str] = ()
) -> dict[str, str]:
    """Parses `--columns` into each role's heading. An empty heading means that it has no column.

    Args:
        entries: Such as `job=Order no` or `due=`.
        roles: The roles that this table can have.
        kind: Which of `kinds` this table is. It is empty for the main table.
        kinds: The further tables, whose entries are such as `downtime:machine=Equipment`.
    """
    mapped: dict[str, str] = {}
    for entry in entries:
        role, equals, name = (part.strip() for part in str(entry).partition("="))
        if not equals:
            example = f"{next(iter(roles))}=HEADING"
            raise InputError(f"--columns takes entries such as {example}, not {entry!r}")
        table, _, key = role.lower().replace(" ", "_").rpartition(":")
        if table and table not in kinds:
            raise unknown("table in --columns:", table, kinds)
        if table == kind:
            if key not in roles:
                raise unknown("role in --columns:", key, roles)
            mapped[key] = name
    return mapped


def matches(
    header: Sequence[str],
    mapped: Mapping[str, str],
    roles: Mapping[str, str],
    last_resorts: Mapping[str, str] | None = None,
) -> dict[str, list[int]]:
    """Maps each role that the header has to the indices of the columns that fit it best.

    Case, spacing and punctuation do not matter. A heading is tried whole, and then without its
    unit, so `time_min`, `Time (min)` and `TimeMin` all fit the role `time`.

    Args:
        header: The table's headings.
        mapped: The heading that the user gave for a role. An empty one means that it has none.
        roles: Each role, with the other headings that stand for it where its own name is absent.
            Each is one lower-case word, and they are separated by spaces.
        last_resorts: Vaguer headings, which count only where no other fits.

    >>> matches(["Job no", "time_min"], {}, {"job": "jobno", "time": "duration", "due": ""})
    {'job': [0], 'time': [1]}
    """
    whole = [key_of(name) for name in header]
    bare = [heading(split_heading(name)[0]) for name in header]
    taken = {key_of(name) for name in mapped.values() if name}
    fits = {}
    for role, others in roles.items():
        if role in mapped:
            choices = [{key_of(mapped[role])} - {""}]
        else:
            vague = (last_resorts or {}).get(role, "")
            choices = [{*names.split()} - taken for names in (heading(role), others, vague)]
        for names, keys in ((names, keys) for names in choices for keys in (whole, bare)):
            at = [i for i, key in enumerate(keys) if key in names]
            if at := [i for i in at if role in mapped or whole[i] not in taken]:
                fits[role] = at
                break
    return fits
