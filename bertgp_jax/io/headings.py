"""Finds which column of a table holds what, however its heading is spelled."""

from collections.abc import Mapping, Sequence

from bertgp_jax.io.tables import heading
from bertgp_jax.io.units import split_heading


def key_of(name: str) -> str:
    """Returns the key by which headings are compared. Punctuation alone, as `#`, is its own key."""
    return heading(name) or name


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
