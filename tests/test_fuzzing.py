"""Mutations of our own samples give a result or an `InputError`, and nothing else.

`BERTGP_FUZZ=20000` tries that many of each sample.
"""

import contextlib
import os
import random
from pathlib import Path

import pytest

from bertgp_jax import InputError, read_rules
from bertgp_jax.domains.jobshop.formats.reading import read_shop
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.domains.tables.data.reading import read_data
from bertgp_jax.io import dates, durations
from tests.shops import LANGUAGE

PIECES = [*"\"',;|/\n\r\t ()[]#-+:.09e\0é²٣", "9" * 30, "1e999", "Total", "UTC+", "PT", "/h", "Mar"]


def shop(path):
    read_shop(path, Options(unit="hours"))


def rules(path):
    LANGUAGE.read_pair(read_rules(path))


def table(path):
    data = read_data(str(path), ["y"], dict.fromkeys(("decimal", "sheet", "encoding")))
    names = (data := data.without_totals()).table.header
    data.frame({name: None if data.looks_numeric(name) else () for name in names})


def cells(path):
    for cell in path.read_text("utf-8").split(";"):
        durations.split_unit(cell)
        [dates.moment(cell, order) for order in dates.ORDERS if dates.is_date(cell)]


SAMPLES = {
    "orders": (shop, (Path(__file__).parents[1] / "examples/orders.csv").read_text()),
    "dated": (
        shop,
        'job;operation;machine;qty;rate (pcs/h);release;due\nA;10;"M1, M2";5;2,5;'
        "3.3.2031 08.45 UTC+2;4 Mar 2031 9:00 Z\n"
        ";20;M1;;4;;\nA Total;;;;9;;\nB;10;[M1 M2];7;1|2;2031-03-13T01:00Z;\n",
    ),
    "log": (
        shop,
        "job,operation,machine,start,end\nA,1,M,2031-01-01 8:00,2031-01-02\nB,1,N,1:00,PT2H",
    ),
    "flexible": (shop, "2 2 1.5\n2 2 1 4 2 5 1 2 3\n1 1 2 6\n11\n"),
    "taillard": (shop, "2 2 7 7 9 9\nTimes\n4 3\n2 5\nMachines\n1 2\n2 1\n"),
    "rules": (rules, "routing (+ PT (max WIQ 2.5))\nsequencing if(SLACK, -PT, add(W, 1)) / 2\n"),
    "ecj": (rules, "Best Individual:\nTree 0:\n (+ PT W)\nTree 1:\n NIQ\n"),
    "json": (
        rules,
        '{"format_version": 1, "roles": ["routing", "sequencing"], '
        '"routing": "PT", "sequencing": "W"}',
    ),
    "table": (table, 'a,b,y\n$1.50,12%,3\n"($2,000.25)",-,4\nx,5%,NA\nTotal,17%,7\n'),
    "cells": (
        cells,
        "1 day, 2:00:00.5;P1DT2H;1h30;Mon Mar 3 08:45:00 2031;3/3/31 24:00 Europe/Rome",
    ),
}


@pytest.mark.filterwarnings("ignore::bertgp_jax.InputWarning")
@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_is_read_or_refused(name, tmp_path):
    (read, sample), rng, path = SAMPLES[name], random.Random(name), tmp_path / "input.txt"
    for _ in range(int(os.environ.get("BERTGP_FUZZ", 200))):
        text = sample
        for _ in range(rng.randint(1, 4)):
            at, other = rng.randrange(len(text) + 1), rng.randrange(len(sample))
            piece = rng.choice([rng.choice(PIECES), "", sample[other : other + rng.randint(1, 20)]])
            text = text[:at] + piece + text[at + rng.choice([0, 0, 1, 3, 12]) :]
        path.write_text(text, "utf-8", newline="")
        try:
            with contextlib.suppress(InputError):
                read(path)
        except Exception as error:
            error.add_note(repr(text))
            raise
