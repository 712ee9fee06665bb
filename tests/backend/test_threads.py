"""A printed kernel gives what XLA gives, bit for bit."""

import importlib.util
import random
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import bertgp_jax
from bertgp_jax.backend import runtime
from bertgp_jax.backend.threads import launch
from bertgp_jax.backend.threads.code import ThreadError
from bertgp_jax.backend.threads.kernel import kernel_of
from bertgp_jax.runs.config.setup import resolve
from tests import host_threads, reference
from tests.own import packing

RNG = np.random.default_rng(0)
FLOATS = RNG.choice([0, 1, -1, 2.5, -3.5, 7, 0.25, 4e9, np.inf, np.nan], (40, 4, 9)).astype("f4")
WHOLE = RNG.choice([0, 1, -1, 2, 3, -3, 8, 40, 2**31 - 1, -(2**31)], (40, 4, 9)).astype("i4")
QUARTERS = (RNG.integers(-20, 20, (40, 4, 9)) / 4).astype("f4")  # sums in any order are exact
needs_nvrtc = pytest.mark.skipif(not importlib.util.find_spec("cuda"), reason="needs `nvrtc`")


def arithmetic(x, n, q):
    a, b = n[0], n[1]
    floats = x[0] / x[1], jnp.maximum(x, q), jnp.minimum(x[:, :1], q), abs(x), -x, jnp.sign(x)
    floats += jnp.round(q), jnp.floor(x), q**3, q**-2, jnp.clip(x, -1, 2), jnp.isfinite(x)
    whole = a + b, a * b, -a, abs(a), lax.div(a, b), lax.rem(a, b), a % 7, a << b, ~a, a ^ b
    return floats, whole, lax.shift_right_logical(a, b), x.astype(int), x.astype("u4"), q.view("i4")


def moves(x, n, q):
    joined = jnp.concatenate([x, q], 1), jnp.stack([x, q], 1), jnp.split(x, [2, 5], 1)
    padded = jnp.pad(x, ((1, 0), (2, 3))), lax.pad(x, 5.0, [(0, 0, 1), (-1, 2, 0)])
    return x.T, x[::-1, 1::3], x.reshape(6, 6)[2], joined, padded, jnp.unstack(x, axis=1)


def indexing(x, n, q):
    at = n[0]
    read = x[:, at], x.at[at].get(mode="fill", fill_value=7), jnp.take_along_axis(x, n % 9, 1)
    read += (lax.dynamic_slice(x, (at[0], at[1]), (2, 3)), x[at[0], at[1]], x[at % 4, n[1] % 9])
    written = q.at[at].add(1), q.at[at[0], 2:5].set(9), q.at[:, at].max(q[::-1], mode="clip")
    return read, written, lax.dynamic_update_slice(x, q[:2, :2], (at[2], at[3])), q


def reductions(x, n, q):
    sums = q.sum(), q.sum(0), x.max(1), x.min((0, 1)), (n > 0).any(0), (n != 1).all(), n.prod(1)
    scans = jnp.cumsum(q, 1), lax.cummax(x, 0, reverse=True)
    return sums, scans, x.argmin(), x.argmax(0), n.argmin(1)


def loops(x, n, q):
    """Each update is in place only where nothing still reads the old contents."""

    def swap(i, carry):
        first, second, total = carry
        old = first[::-1]
        return second, first.at[i % 4].set(second[0]), total + old[3] + first[i % 4]

    def running(total, row):
        return total.at[0].add(row[1]), total * 2

    turned = lax.fori_loop(0, n[0, 0] % 5, swap, (q, q, q[0]))
    branches = [lambda y: y.at[0].set(1), lambda y: y, lambda y: y[::-1]]
    return turned, lax.scan(running, q[0], q, reverse=True), lax.switch(n[0, 1], branches, q), q


FUNCTIONS = [arithmetic, moves, indexing, reductions, loops]


@pytest.fixture
def threads(monkeypatch):
    host_threads.use(monkeypatch)


def assert_same(found, wanted):
    for i, pair in enumerate(zip(*map(jax.tree.leaves, (found, wanted)), strict=True)):
        np.testing.assert_array_equal(*pair, f"result {i}", strict=True)


def on_host(function, *arguments):
    with jax.default_device(runtime.host_devices()[0]):
        return jax.jit(function)(*jax.device_get(arguments))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_primitives_equal_xlas_on_awkward_numbers(function, threads):
    cases, each = (FLOATS, WHOLE, QUARTERS), lambda case: function(*case)
    found = jax.jit(lambda cases: launch.for_each(each, cases))(cases)
    assert_same(found, on_host(lambda cases: lax.map(each, cases), cases))


def test_vmap_starts_more_threads(threads):
    def pairs(first, second):
        return launch.for_all_pairs(lambda a, b: a.sum() - b, first, second)

    found = jax.jit(jax.vmap(pairs, (0, None)))(QUARTERS[:3], QUARTERS[5, 0, :2])
    assert_same(found, QUARTERS[:3].sum(axis=2)[..., None] - QUARTERS[5, 0, :2])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda i: jnp.sort(i * jnp.arange(5)), "cannot do JAX's 'sort'"),
        (lambda i: jax.random.normal(jax.random.key(i)), "cannot do JAX's 'random_seed'"),
        (lambda i: jnp.zeros(20_000).at[i].set(1)[i + 1], "80,000 bytes; the limit is 64,000"),
    ],
)
def test_what_a_thread_cannot_do_is_named(function, message):
    with pytest.raises(ThreadError, match=message):
        kernel_of(function, 4, ())


def costs_of(config, batching):
    """Of random rules and some that congest the shop, on every objective."""
    _, task, recipe, *_ = resolve(config).changed({"batching": batching})
    rng = random.Random(1)
    if len(task.roles) == 2:
        known = task.vocabulary.primitives.terminals
        texts = [[reference.random_rule(rng, 4) for _ in "rs"] for _ in range(60)]
        texts += [("0 - NIQ", "0 - PT"), (known[-1], f"{known[-2]} + {known[-3]}")]
        rules = [r for r in map(task.read, texts) if all(map(recipe.genome.holds, r))]
    else:
        rules = [task.read([text]) for text in ("AGE", "ROOM", "ITEM / (ROOM - AGE)", "0 - ROOM")]
    instances = on_host(lambda: task.batch(jax.random.key(0), 3))
    arguments = jax.device_get((recipe.genome.encode(rules), instances))
    return lambda *x: task.costs(recipe.genome, *x, task.objectives, True), arguments


def shop(name, **settings):
    own = {"trees.terminals": None, "trees.constants": (0, 1)}
    own["trees.functions"] = "+,-,*,/,max,min,neg,abs,if"
    return bertgp_jax.get_config(f"gp:{name}", own | settings)


SPREAD = bertgp_jax.Terminal(
    "SPREAD",
    lambda c: c.over_queue("sum", lambda o: o.time) - c.over_candidates("min", lambda o: o.time),
)
FLOOR = {"floor.breakdowns": (90, 9), "floor.changeovers": (1, 4), "floor.transport": (0, 3)}
TASKS = {
    "HH": lambda: shop("HH", **{"shop.utilisation": 1.5}),
    "large": lambda: shop("large", **{"shop.jobs": 900}),
    "custom": lambda: shop("custom", plugins=(SPREAD,), **{"trees.look_ahead": True}),
    "floor": lambda: shop("HH", **{"shop.utilisation": 1.5, "trees.extended": True} | FLOOR),
    "own task": packing,
}


@pytest.mark.parametrize(
    "name",
    ["HH", "own task"]
    + [pytest.param(x, marks=pytest.mark.slow) for x in ("large", "custom", "floor")],
)
def test_simulations_equal_xlas_even_beyond_the_bounded_queue(name, threads):
    """The congesting pair fills a queue: on `large` beyond its limit, elsewhere beyond 32."""
    in_threads, arguments = costs_of(TASKS[name](), "threads")
    found = jax.jit(in_threads)(*arguments)
    assert_same(found, on_host(costs_of(TASKS[name](), "map")[0], *arguments))
    assert len(found) > 3 and np.isinf(found[-2]).all() == (name == "large")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scenario", "texts"),
    [("arcs", ["PS5", "CFH + CTT1 - CFR1 / 2"]), ("cartpole", ["ANGLE + SPIN", "POSITION"])],
)
def test_the_other_domains_run_in_threads_too(scenario, texts, threads):
    def costs(batching):
        changes = {"batching": batching, "trees.functions": "+,-,*,/,if"}
        _, task, recipe, *_ = resolve(bertgp_jax.get_config(f"gp:{scenario}", changes))
        genomes = recipe.genome.encode([task.read([text]) for text in texts])
        instances = on_host(lambda: task.batch(jax.random.key(0), 3))
        run = jax.jit(lambda *x: task.costs(recipe.genome, *x, task.objectives, True))
        return run(*jax.device_get((genomes, instances)))

    np.testing.assert_allclose(costs("threads"), costs("map"), rtol=1e-5)


def test_register_programs_run_in_threads_too(threads):
    def costs(batching):
        _, task, recipe, *_ = resolve(packing(genome="linear", batching=batching))
        keys = jax.random.split(jax.random.key(0), 20)
        drawn = on_host(lambda: (jax.vmap(recipe.genome.sample)(keys), task.batch(keys[0], 3)))
        run = jax.jit(lambda *x: task.costs(recipe.genome, *x, task.objectives, True))
        return run(*jax.device_get(drawn))

    assert_same(found := costs("threads"), costs("map"))
    assert len(np.unique(found[:, 0])) > 2


@needs_nvrtc
def test_the_simulator_compiles_with_nvrtc_and_lowers_for_cuda():
    in_threads, arguments = costs_of(TASKS["HH"](), "threads")
    text = jax.jit(in_threads).trace(*arguments).lower(lowering_platforms=("cuda",)).as_text()
    assert text.count("__gpu$xla.gpu.ptx") == text.count(".entry kernel") == 3
    assert "stablehlo.while" not in text and "fma.rn" not in text


@needs_nvrtc
def test_every_primitive_compiles_with_nvrtc_and_a_failure_is_named():
    def every(i, *cases):
        return [function(*launch.row(cases, i)) for function in FUNCTIONS]

    assert ".entry kernel" in launch.ptx(kernel_of(every, 40, (FLOATS, WHOLE, QUARTERS)).source)
    with pytest.raises(ThreadError, match=r"cannot compile the kernel: .*error"):
        launch.ptx("nonsense")


@needs_nvrtc
def test_the_kernels_declare_a_ptx_that_old_drivers_take():
    source = kernel_of(lambda i, x: launch.row(x, i) / 3, 40, (FLOATS,)).source
    assert re.findall(r"^\.version (.*)", launch.ptx(source), re.MULTILINE) == ["7.0"]


def test_hints_that_old_drivers_refuse_are_dropped():
    """NVRTC gives such a hint only now and then, so the text here is fixed."""
    loop, load = '$L1:\n\t.pragma "nounroll";\n', "\tld.local.v2.f32 \t{%f1, %f2}, [%rd1];\n"
    text = f'.version 8.8\n{loop}\t.pragma "used_bytes_mask 15";\n{load}'
    assert launch.for_old_drivers(text) == f".version 7.0\n{loop}{load}"


def test_arguments_that_lie_on_a_mesh_can_be_printed(monkeypatch):
    host_threads.use(monkeypatch)
    mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:1]), ("devices",))
    placed = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec())
    in_threads, arguments = costs_of(TASKS["HH"](), "threads")
    shapes = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=placed), arguments
    )
    assert jax.eval_shape(in_threads, *shapes).shape == jax.eval_shape(in_threads, *arguments).shape
