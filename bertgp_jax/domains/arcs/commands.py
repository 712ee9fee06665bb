"""The command `route`, and the fleet's flags of the other commands."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from bertgp_jax.cli.commands import READING, Commands, Outcome
from bertgp_jax.cli.rules import config_of, given_rules, inputs_of
from bertgp_jax.domains.arcs import pages
from bertgp_jax.domains.arcs.reading import read_day
from bertgp_jax.domains.arcs.routes import drive
from bertgp_jax.domains.arcs.task import ArcRouting
from bertgp_jax.errors import InputError
from bertgp_jax.genomes.expression import infix
from bertgp_jax.io.outputs import is_stream, write_together
from bertgp_jax.reports.tables import aligned
from bertgp_jax.runs.config.loading import checked
from bertgp_jax.runs.store.protection import check_output

_FLEET = ("arcs.depot", "arcs.vehicles", "arcs.capacity", "arcs.rows")


def add_to(commands: Commands) -> None:
    """Adds `route`, and the flags that other commands need for a fleet and its policy."""
    routes = commands.add(route, "gp")
    routes.add_argument("file", metavar="FILE", help="a CARPLIB file, or a table of streets")
    routes.add_argument(
        "--day", metavar="FILE", help="a day's costs and demands; default: as listed"
    )
    routes.add_argument("--out", metavar="CSV", help="each vehicle's route")
    routes.add_argument("--map", metavar="HTML", help="a page that draws the routes")
    commands.add_rules(routes)
    commands.add_keys(routes, "reading the streets", ("files.columns", "files.without", *READING))
    for each in (routes, *commands.on_files):
        commands.add_keys(each, "a fleet and its streets", _FLEET)
    commands.add_role("policy", "a name, such as PS1, or a formula")


def route(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Route a fleet over a network of streets for one day, with a policy."""
    files = {"scenario": ArcRouting.name, "files.train": (), "files.test": [arguments.file]}
    config = checked(config_of(arguments, overrides | files, "gp"))
    texts = given_rules(arguments, ArcRouting.roles)
    for out, suffixes in ((arguments.out, (".csv", ".txt")), (arguments.map, (".html", ".htm"))):
        if out and Path(out).suffix.lower() not in suffixes and not is_stream(Path(out)):
            raise InputError(f"{out}: its name must end in {suffixes[0]}")
        if out:
            check_output(out, arguments.file, arguments.day, *inputs_of(arguments))
    (task := ArcRouting.of(config)).load(config)
    network, rules = task.tested, task.read(texts)
    day = read_day(arguments.day, network, config) if arguments.day else network.listed
    plan, outputs = drive(network, day, task.all_primitives, rules), {}
    if arguments.out:
        outputs[Path(arguments.out)] = plan.csv()
    if arguments.map:
        outputs[Path(arguments.map)] = pages.page(plan, infix(rules[0]), arguments.day)
    write_together(outputs)
    table = [
        [str(x["vehicle"]), f"{x['streets_served']:.4g}", str(x["trips"]), f"{x['cost']:,.3f}"]
        for x in plan.summary()
    ]
    saved = " and ".join(map(str, outputs))
    text = aligned([["vehicle", "streets served", "trips", "cost"], *table])
    text += f"\n\ntotal_cost {plan.total_cost:,.3f}; "
    text += f"see {saved}" if saved else "--out=routes.csv would save the routes"
    return Outcome(
        {"policy": texts[0], "total_cost": plan.total_cost, "routes": plan.summary()}, text
    )
