"""The examples in the package's docstrings run, and print what they show."""

import doctest
import importlib
from pathlib import Path

import pytest

import bertgp_jax

ROOT = Path(bertgp_jax.__file__).parents[1]
WITH_EXAMPLES = [
    ".".join(file.relative_to(ROOT).with_suffix("").parts)
    for file in sorted(ROOT.glob("bertgp_jax/**/*.py"))
    if ">>> " in file.read_text("utf-8")
]


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_a_modules_examples(name):
    failed, tried = doctest.testmod(importlib.import_module(name))
    assert tried and not failed
