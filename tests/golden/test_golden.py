"""Today's results are those of the first release, and its half-done runs resume to them."""

import zipfile

import pytest

import bertgp_jax
from tests.golden import cases
from tests.golden.cases import RECORDED

pytestmark = pytest.mark.filterwarnings("ignore:.*began with another")


@pytest.mark.parametrize(
    "name", [x if x == "knn_gp" else pytest.param(x, marks=pytest.mark.slow) for x in cases.RUNS]
)
def test_a_run_and_its_stored_beginning_end_as_recorded(name, tmp_path):
    config = cases.config_of(name)
    assert cases.pinned(bertgp_jax.run(config, progress=False)) == RECORDED[name]
    zipfile.ZipFile(cases.HERE / "runs.zip").extractall(tmp_path)
    stored = bertgp_jax.Result.load(tmp_path / name).history
    resumed = bertgp_jax.run(config, tmp_path / name, progress=False)
    assert resumed.history[:2] == stored  # with their seconds, so they were not run again
    assert cases.pinned(resumed) == RECORDED[name]
    if name in cases.PRESETS:  # here, where its programs are compiled already
        bertgp_jax.check_contract(config)


@pytest.mark.slow
def test_the_stored_sweeps_run_resumes_as_recorded(tmp_path):
    assert cases.pinned(cases.resumed_sample(tmp_path)) == RECORDED["resumed sample"]


@pytest.mark.parametrize("name", cases.FITS)
def test_a_fit_gives_the_recorded_front(name):
    assert cases.fitted(name) == RECORDED[name]
