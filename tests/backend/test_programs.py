import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bertgp_jax.backend import cache, programs
from bertgp_jax.backend.batching import largest
from bertgp_jax.backend.programs import Program


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BERTGP_CACHE", str(tmp_path))
    return cache.folder()


def counted(traces):
    def function(x, y):
        traces.append(1)
        return {"sum": x + y, "none": None}

    return function


def test_an_identity_spares_tracing_until_the_code_or_the_shapes_change(monkeypatch):
    traces = []

    def call(x, identity="adding"):
        assert Program(counted(traces), identity)(x, 2)["sum"].tolist() == (x + 2).tolist()
        return len(traces)

    x = np.arange(3)
    assert [call(x), call(x), call(x[:2]), call(x, "other"), call(x, None)] == [1, 1, 2, 3, 4]
    with jax.enable_x64(True):
        assert call(x + 2**40) == 5
    monkeypatch.setattr(programs, "sources", lambda: "edited")
    assert call(x) == 6


def test_functions_that_differ_only_in_an_unused_argument_stay_apart():
    assert [Program(f)(1.0, 5.0) for f in (lambda a, b: a + 1, lambda a, b: b + 1)] == [2, 6]


@pytest.mark.parametrize("size", [3, 5000])
@pytest.mark.parametrize("held_as", [np.asarray, jnp.asarray])
def test_functions_that_differ_only_in_a_constant_stay_apart(size, held_as):
    def last_of(table):
        inner = jax.jit(lambda i: jnp.asarray(table)[i])
        return Program(lambda i: jax.lax.map(inner, i))(np.array([size - 1])).item()

    tables = [np.r_[np.zeros(size - 1), last].astype(np.float32) for last in (1, 2, 1)]
    assert [last_of(held_as(table)) for table in tables] == [1, 2, 1]


def test_functions_that_differ_only_in_their_random_keys_stay_apart():
    def draw(keys):
        return Program(lambda i: jax.random.bits(keys[i]))(0)

    for seed in (0, 1):
        keys = jax.random.split(jax.random.key(seed), 1000)
        assert draw(keys) == jax.random.bits(keys[0])


def test_entries_that_were_named_without_their_constants_are_deleted(folder):
    old = folder.rename(folder.with_name(folder.name.removesuffix("-v2")))
    (old / "entry").write_bytes(b"code")
    assert cache.folder() == folder and not old.exists()


def test_a_callback_is_never_stored(folder):
    def outside(x):
        return jax.pure_callback(np.negative, x, x)

    assert Program(outside, "outside")(jnp.ones(())) == -1 and not cache.entries(folder)


@pytest.mark.parametrize("damage", [lambda x: x[: len(x) // 2], lambda x: b"", lambda x: x[::-1]])
def test_a_damaged_entry_is_made_again(damage, folder):
    traces = []
    Program(counted(traces), "adding")(1, 2)
    for entry, _ in cache.entries(folder):
        entry.write_bytes(damage(entry.read_bytes()))
    assert [Program(counted(traces), "adding")(1, 2)["sum"] for _ in "12"] == [3, 3]
    assert len(traces) == 2


def test_the_entries_used_longest_ago_go(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 3500)
    for age, name in enumerate("abc"):
        cache.write(name, b"x" * 1000)
        os.utime(folder / name, (age, age))
    cache.read("a")
    cache.write("d", b"x" * 1000)
    assert sorted(entry.name for entry, _ in cache.entries(folder)) == ["a", "c", "d"]


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_what_another_user_could_have_written_is_never_read(folder):
    cache.write("entry", b"code")
    assert (folder.stat().st_mode & 0o777, cache.read("entry")) == (0o700, b"code")
    (folder / "entry").chmod(0o666)
    assert cache.read("entry") is None
    folder.chmod(0o777)
    with pytest.warns(UserWarning, match="other users can use"):
        assert cache.folder() is None


def test_largest_keeps_a_branch_a_branch_under_vmap():
    def branching(x):
        return jax.lax.switch(largest(x), [lambda: x, lambda: -x])

    assert jax.vmap(branching)(jnp.array([0, 1, 1])).tolist() == [0, -1, -1]
    assert "cond" in str(jax.make_jaxpr(jax.vmap(branching))(jnp.arange(2)))
