"""Writes the tutorial's order book: five months of an invented workshop that never stops."""

import datetime as dt
import random
from pathlib import Path

ORDERS = 600
MEAN_GAP_HOURS = 6.0
PRODUCTS = {  # the share of the orders, then each operation's (machines, pieces an hour)
    "bracket": (4, [[("laser", 30)], [("press 1", 16), ("press 2", 10)], [("paint", 24)]]),
    "hinge": (
        3,
        [[("laser", 40)], [("press 1|press 2", 12)], [("weld 1", 9), ("weld 2", 7)]],
    ),
    "shaft": (3, [[("saw", 18)], [("lathe 1", 7), ("lathe 2", 4)], [("mill", 14)]]),
    "flange": (
        2,
        [[("saw", 12)], [("lathe 1", 5), ("lathe 2", 5)], [("mill", 12)], [("paint", 20)]],
    ),
    "frame": (
        2,
        [[("saw", 10)], [("weld 1", 4), ("weld 2", 3)], [("mill", 20)], [("paint", 8)]],
    ),
}


def main() -> None:
    rng, folder = random.Random(0), Path(__file__).parent
    routings = ["product,operation,machine,rate"]
    for product, (_, steps) in PRODUCTS.items():
        for number, step in enumerate(steps, start=1):
            routings += [f"{product},{10 * number},{machine},{rate}" for machine, rate in step]

    orders, now = ["job,product,quantity,release,due,customer"], dt.datetime(2025, 1, 6, 8)
    for number in range(ORDERS):
        (product,) = rng.choices(list(PRODUCTS), [share for share, _ in PRODUCTS.values()])
        quantity = 10 * rng.randint(2, 22)
        work = sum(quantity / step[0][1] for step in PRODUCTS[product][1])
        due = now + dt.timedelta(hours=12 + work * rng.uniform(1, 2.5))
        dates = f"{now:%Y-%m-%d %H:%M},{due:%Y-%m-%d %H:00}"
        orders.append(f"WO-{1001 + number},{product},{quantity},{dates},C{rng.randint(1, 12)}")
        now += dt.timedelta(hours=rng.expovariate(1 / MEAN_GAP_HOURS))

    (folder / "routings.csv").write_text("\n".join(routings) + "\n")
    (folder / "orders.csv").write_text("\n".join(orders) + "\n")


if __name__ == "__main__":
    main()
