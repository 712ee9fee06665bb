"""Reads a status column, and asks the user about any unknown word."""

import re
from typing import Any

from bertgp_jax.domains.jobshop.formats.shop import Options, meanings_of
from bertgp_jax.errors import flag
from bertgp_jax.io.cells import identifier
from bertgp_jax.io.headings import key_of

MEANINGS = {
    "open": "open released rel planned firm created crtd new waiting queued ready pending "
    "notstarted scheduled todo",
    "started": "started running inprogress inprocess wip active inwork partial pcnf "
    "partiallyconfirmed",
    "hold": "",  # whether a held order will be freed in time, only the user knows
    "done": "done complete completed finished closed cnf teco dlv shipped cancelled canceled "
    "deleted",
}
"""Each meaning with its words, without spaces. A later meaning outranks an earlier one."""
_LATER_WORDS = {"workinprogress": "started", "workinprocess": "started"}
"""The words that reader 1 takes as open."""
_CODES = {"crtd", "rel", "pcnf", "cnf", "teco", "dlv"}
"""SAP's status codes. A cell may list several, and the most advanced counts."""
_IDLE_CODES = {"prt", "prc", "setc", "macm", "manc", "gmps"}
"""SAP's codes for printing, costing and material checks, which say nothing of progress."""
_LIKELY = {
    "hold": "hold|held|block|lock|lkd|suspend|stop|pause",
    "started": "part|set.?up|progress",
    "done": "scrap|dlfl|void|reject",
}
"""Patterns that guess a meaning, only to suggest it in a question."""


class Statuses:
    """Reads statuses by the usual words and by those of `--statuses`."""

    def __init__(self, options: Options) -> None:
        given = meanings_of("statuses", options.statuses, MEANINGS)
        self._options, self._taught = options, {key_of(word): x for word, x in given.items()}
        usual = {word: name for name, words in MEANINGS.items() for word in words.split()}
        later = dict.fromkeys(_LATER_WORDS, "open") if options.is_first_reader else _LATER_WORDS
        self._words = usual | later | {"": "open", "-": "open"} | self._taught
        self._known: dict[str, str] = {}

    def meaning(self, source: str, line: int, cell: Any) -> str:
        """Returns the key of `MEANINGS` for a cell. `source` and `line` place it in a question."""
        status = identifier(cell)
        if status not in self._known:
            self._known[status] = self._read(f"{source}, line {line}", status)
        return self._known[status]

    def _read(self, place: str, status: str) -> str:
        if key_of(status) in self._words:
            return self._words[key_of(status)]
        words = [x for x in re.findall(r"\w+", status.casefold()) if x not in _IDLE_CODES]
        meanings = {self._words[word] for word in words if word in self._words}
        agree = len(meanings) == 1 or {*words} <= _CODES | self._taught.keys()
        if not (words and agree and all(word in self._words for word in words)):
            likely = next((k for k, x in _LIKELY.items() if re.search(x, status.lower())), "open")
            others = ", ".join(name for name in MEANINGS if name != likely)
            remedy = flag("statuses", f"{status.replace(',', ' ')}={likely}")
            self._options.doubt(
                f"{place}: say what the status {status!r:.40} means, as in {remedy} "
                f"(the other meanings are {others})"
            )
        if "not" in words:
            return "open"
        return max(meanings, key=[*MEANINGS].index, default="open")
