"""The config keys that the job shop adds to the groups `files`, `trees` and `screening`."""

from bertgp_jax.settings import Settings, Texts, setting


class ShopFiles(Settings):
    """Where a user's shop is, and how its tables are read."""

    name = "files"
    history: str | None = setting(
        None, "a file of past orders, to train on or to sample futures from"
    )
    format: str | None = setting(None, "orders, flexible, classic or taillard; by default detected")
    instance: str | None = setting(
        None, "which of a file's shops to read, by name or by number from 1"
    )
    routings: str | None = setting(None, "a file of each product's operations, for the orders")
    unit: str | None = setting(None, "the unit of the durations: seconds, minutes, hours or days")
    start: str | None = setting(None, "the date of time 0; by default the first release date")
    dates: str | None = setting(None, "dmy, mdy or ymd, where dates read in more than one way")
    due: str | None = setting(None, "start-of-day or end-of-day, for due dates without a time")
    zero_time: str | None = setting(
        None, "skip (the default) or queue, for the steps of orders that take no time"
    )
    shifts: str | None = setting(
        None, "the shifts of the whole shop, such as 'Mon-Fri 06:00-22:00'"
    )
    machines: str | None = setting(None, "a table of the machines' work centres, shifts and speeds")
    downtime: str | None = setting(None, "a table of machine, from, to: holidays and repairs")
    changeovers: str | None = setting(None, "a table of machine, from, to, time, between families")
    transport: str | None = setting(None, "a table of from, to, time, between machines")
    elapsed: str | None = setting(
        None, "how lateness and moves are timed: clock (the default) or working-time"
    )
    downtime_to: str | None = setting(
        None, "end-of-day (the default) or start-of-day, for a downtime's end without a time"
    )
    blank_shifts: str | None = setting(None, "closed or all-day, for a machine's day without times")
    speed: str | None = setting(None, "factor or percent, for speeds without a % sign")
    durations: str | None = setting(None, "h:mm or m:ss, for durations such as 15:30")
    day_numbers: str | None = setting(None, "dates or times, for moments such as 46174")
    unused: Texts = setting((), "machines and families of the floor's tables that orders may lack")
    priority: str | None = setting(
        None, "1-highest, 1-lowest or ignore, for a column of priorities"
    )
    statuses: Texts = setting(
        (), "what your own statuses mean, such as FIN=done,LKD=hold,RUN=started"
    )
    unplaced: str | None = setting(None, "queue, for started work whose machine is not named")
    machine_cells: Texts = setting(
        (), "what ambiguous machine cells mean, such as A/B=choice,Saw&Drill=one"
    )
    weigh: str | None = setting(
        None, "when the default objective counts given weights: always, for tardiness, or never"
    )
    reader: str | None = setting(None, "1 in a run that was stored by the first reader of shops")
    without: Texts = setting((), "what to leave out: COLUMN, COLUMN=CELL for rows, sheet:NAME")
    mapping: str | None = setting(None, "a file of these options, from --save-mapping")


class ShopTerminals(Settings):
    """Which optional terminals evolved rules read by default."""

    name = "trees"
    look_ahead: bool = setting(False, "whether the default terminals include the look-ahead ones")
    extended: bool = setting(
        False, "whether the default terminals see the other jobs; on a history they always do"
    )


class ShopSituations(Settings):
    """The reference rules, whose simulations give the decisions of a phenotype."""

    name = "screening"
    reference_routing: str = setting("CT", "the routing rule that gives phenotypes their decisions")
    reference_sequencing: str = setting(
        "SPT", "the sequencing rule that gives phenotypes their decisions"
    )
