"""Writes the tutorial's invented workshop: its export of one Monday morning, and its history."""

import csv
import datetime as dt
import random
from pathlib import Path

import openpyxl

MONDAY = dt.datetime(2026, 6, 1)
CENTRES = {"Saw": 1, "Lathe": 2, "Mill": 2, "Weld": 1, "Paint": 1}
PARTS = {  # its colour, then each step's work centre, setup, and minutes for a piece
    "shaft": ("", [("Saw", 10, 1.2), ("Lathe", 45, 7.5), ("Mill", 30, 3.0)]),
    "flange": (
        "grey",
        [("Saw", 10, 1.6), ("Lathe", 40, 5.0), ("Mill", 35, 4.5), ("Paint", 0, 1.5)],
    ),
    "frame": ("blue", [("Saw", 15, 2.5), ("Weld", 30, 5.0), ("Mill", 50, 4.0), ("Paint", 0, 2.5)]),
    "guard": ("yellow", [("Mill", 25, 3.5), ("Weld", 20, 3.0), ("Paint", 0, 2.0)]),
}
HEADER = ["Order", "Part", "Order Qty", "Release Date", "Due Date", "Priority", "Operation"]
HEADER += ["Work Center", "Setup (min)", "Run (min/pc)", "Family"]


def order(rng: random.Random, number: int, day: dt.datetime) -> list[list]:
    part, quantity = rng.choice([*PARTS]), 10 * rng.randint(2, 9)
    due, (colour, steps) = day + dt.timedelta(rng.randint(2, 8)), PARTS[part]
    facts = [f"WO-{number}", part, quantity, day, due, rng.choice([1, 2, 3, 3])]
    return [[*facts, 10 * k, *x, colour * (x[0] == "Paint")] for k, x in enumerate(steps, 1)]


def main() -> None:
    rng, folder, orders = random.Random(0), Path(__file__).parent, []
    for day in (MONDAY + dt.timedelta(k) for k in range(-112, 5)):
        for _ in range(rng.randint(3, 8) * (day.weekday() < 5)):
            orders.append(order(rng, 1001 + len(orders), day))
    with (folder / "history.csv").open("w", newline="") as file:
        past = (row for own in orders[:-40] for row in own)
        rows = ([f"{x:%Y-%m-%d}" if isinstance(x, dt.datetime) else x for x in row] for row in past)
        csv.writer(file, lineterminator="\n").writerows([HEADER, *rows])

    machines = {x: [f"{x} {k + 1}" for k in range(count)] for x, count in CENTRES.items()}
    operations, idle = [], {centre: names.copy() for centre, names in machines.items()}
    for own in orders[-40:]:
        done = rng.randrange(len(own)) if own[0][3] < MONDAY else -1
        for k, row in enumerate(own):
            runs = k == done and idle[row[7]]
            progress = ["Started", row[2] // 2, idle[row[7]].pop()] if runs else ["Released", 0]
            operations.append(row + (["Complete", row[2]] if k < done else progress))
    shifts = [("Mon-Fri", "06:00", "14:00"), ("Mon-Fri", "14:00", "22:00")]
    colours = [colour for colour, _ in PARTS.values() if colour]
    sheets = {
        "Open operations": [[*HEADER, "Status", "Qty Done", "Running On"], *operations],
        "Machines": [["Machine", "Work Center", "Days", "Shift start", "Shift end"]]
        + [
            [m, centre, *shift] for centre, own in machines.items() for m in own for shift in shifts
        ],
        "Downtime": [
            ["Machine", "From", "To"],
            [None, MONDAY + dt.timedelta(3), MONDAY + dt.timedelta(3)],
            ["Mill 2", MONDAY + dt.timedelta(1, hours=6), MONDAY + dt.timedelta(1, hours=12)],
        ],
        "Changeovers": [["Machine", "From", "To", "Time (min)"]]
        + [
            ["Paint", a, b, 60 if b == "yellow" else 35] for a in colours for b in colours if a != b
        ],
    }
    book = openpyxl.Workbook(write_only=True)
    for title, table in sheets.items():
        sheet = book.create_sheet(title)
        for row in table:
            sheet.append(row)
    book.save(folder / "export.xlsx")


if __name__ == "__main__":
    main()
