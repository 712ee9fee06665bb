"""A shop's file as a scenario whose every draw is that shop."""

from pathlib import Path
from typing import Any

import jax

from bertgp_jax.backend import runtime
from bertgp_jax.domains.jobshop.formats.reading import read_shop
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.domains.jobshop.instance import Instance, host_instance
from bertgp_jax.domains.jobshop.model import given
from bertgp_jax.domains.jobshop.model.scenarios import Scenario
from bertgp_jax.domains.jobshop.training.sources import usual_objective
from bertgp_jax.errors import InputError
from bertgp_jax.runs.config.loading import checked


def scenario_of_file(path: str | Path, **options: Any) -> Scenario:
    """Reads one shop as `schedule` does. The `options` are keys of `config.files`."""
    reading = Options.among(checked(None, {f"files.{k}": x for k, x in options.items()}).files)
    shop = read_shop(path, reading)
    instance = host_instance(shop.jobs, len(shop.machines), shop.site)

    def sample(key: object) -> Instance:
        if not runtime.settings.jax_enable_x64:
            try:
                given.check_precision(shop.jobs, shop.job_names, shifted=False)
            except InputError as error:
                raise InputError(f"{shop.name}: {error}; or use jax.enable_x64") from None
        return jax.tree.map(runtime.constant, instance)

    return Scenario(
        sample,
        usual_objective([shop], reading.weigh),
        weighted=given.weights_differ(shop.jobs),
        test_instances=1,
        due_dates=shop.has_due_dates,
        sizes={"train": 1, "validation": 0, "test": 1},
        floor_terminals=tuple(shop.site.terminals),
    )
