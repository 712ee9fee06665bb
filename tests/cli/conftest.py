import json

import pytest

from bertgp_jax.cli.main import main


@pytest.fixture
def output(capsys):
    def run(*words):
        assert main([*map(str, words), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run
