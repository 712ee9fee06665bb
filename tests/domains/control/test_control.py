import functools
import json

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bertgp_jax
from bertgp_jax import Environment, InputError, Teacher
from bertgp_jax.analysis.choice import offers
from bertgp_jax.cli.main import main
from bertgp_jax.domains.control import explanation
from bertgp_jax.domains.control.classic import ENVIRONMENTS
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.surrogates.phenotypes import phenotypes
from bertgp_jax.tasks import evaluator as held

GYMNASIUM = {  # with a policy that brings an episode to its end
    "cartpole": ("CartPole-v1", "ANGLE + 0.1 * POSITION"),
    "mountain_car": ("MountainCar-v0", "VELOCITY + 0.0001"),
    "mountain_car_continuous": ("MountainCarContinuous-v0", "300 * VELOCITY + 0.01"),
    "acrobot": ("Acrobot-v1", "SPIN2 - SPIN1"),
    "pendulum": ("Pendulum-v1", "3 * SPIN"),
}


def exported(config, *texts):
    task, module = resolve(config).task, {}
    exec(task.export(config, texts, "python"), module)
    return module["act"]


@pytest.mark.parametrize("name", GYMNASIUM)
def test_each_step_and_the_limits_are_gymnasiums(name):
    ours, theirs = ENVIRONMENTS[name], gymnasium.make(GYMNASIUM[name][0])
    act, ends = exported(bertgp_jax.get_config(f"gp:{name}"), GYMNASIUM[name][1]), 0
    assert ours.steps == theirs.spec.max_episode_steps
    theirs.action_space.seed(0)
    with jax.enable_x64(True):
        step = jax.jit(lambda *x: (after := ours.step(*x), ours.observed(after[0])))
        for seed in range(3):
            (seen, _), over = theirs.reset(seed=seed), False
            while not over:
                state = tuple(np.array(theirs.unwrapped.state, float))
                action = act(seen) if seed else theirs.action_space.sample()
                (_, gain, done), observed = step(state, np.array(action))
                seen, reward, ended, cut, _ = theirs.step(action)
                np.testing.assert_allclose([*observed, gain], [*seen, reward], 1e-5, 1e-6)
                assert done == ended
                over, ends = ended or cut, ends + ended
        starts = np.array(jax.vmap(ours.reset)(jax.random.split(jax.random.key(0), 500)))
    assert ends or name == "pendulum"
    first = np.array([(theirs.reset(seed=i), theirs.unwrapped.state)[1] for i in range(500)]).T
    for extreme in (np.min, np.max):
        gaps = abs(extreme(starts, axis=1) - extreme(first, axis=1))
        assert (gaps <= 0.03 * np.ptp(first, axis=1)).all()


def test_an_exported_policy_earns_in_gymnasium_what_it_earns_here():
    config = bertgp_jax.get_config("gp:mountain_car", {"test_instances": 100})
    theirs, act, total = gymnasium.make("MountainCar-v0"), exported(config, "VELOCITY"), 0
    with jax.enable_x64(True):
        starts = np.array(resolve(config).task.numbered("test", np.arange(100))[0]).T
    for seen in starts:
        theirs.reset()
        theirs.unwrapped.state, over = seen, False
        while not over:
            seen, reward, *stops, _ = theirs.step(act(seen))
            over, total = any(stops), total + reward
    found = bertgp_jax.evaluate(config, "VELOCITY").objectives
    assert found["mean_return"] == -found["shortfall"] == pytest.approx(total / 100)


def walk(actions, move):
    """On a plane. The reward is the nearness to the origin."""

    def step(state, action):
        return (after := state + move(action)), -abs(after).sum(), False

    def reset(key):
        return jax.random.uniform(key, (2,), minval=-1, maxval=1)

    return Environment("walk", reset, step, {"X": "", "Y": ""}, actions, steps=5)


BOX = walk(((-0.5, 0.5), (-0.1, 0.2)), lambda action: action)
COMPASS = walk(4, lambda action: 0.2 * jnp.array([[-1, 0], [1, 0], [0, -1], [0, 1]])[action])


def config_of(*plugins, preset="gp", **changes):
    return bertgp_jax.get_config(f"{preset}:walk", {"plugins": plugins} | changes)


@pytest.mark.parametrize(
    ("environment", "texts"), [(BOX, ("0 - X", "0 - Y")), (COMPASS, ("X", "-X", "Y", "-Y"))]
)
def test_own_environments_with_several_rules_run_as_their_export_does(environment, texts):
    config = config_of(environment, test_instances=6)
    task, act = resolve(config).task, exported(config, *texts)
    with jax.enable_x64(True):
        expected = []
        for state in task.numbered("test", np.arange(6))[0]:
            expected.append(0)
            for _ in range(5):
                state, reward, _ = environment.step(state, np.array(act(state.tolist())))
                expected[-1] += reward.item()
    found = task.measure([task.read(texts)], "test", 6, ("mean_return",))
    assert found.ravel() == pytest.approx(expected)


def test_a_phenotype_is_the_actions():
    _, task, recipe, _ = resolve(bertgp_jax.get_config("gp:mountain_car"))
    genomes = recipe.genome.encode([task.read([x]) for x in ("VELOCITY", "9 * VELOCITY", "0")])
    situations = jax.jit(task.draw_situations)(jax.random.key(0))
    found = jax.jit(lambda *x: phenotypes(recipe.genome, *x, action=task.action))
    expected = np.sign(situations[0].features[1, :, 0]).astype(int) + 1
    assert found(situations, genomes).tolist() == [expected.tolist()] * 2 + [[1] * 20]
    assert {0, 2} <= {*expected.tolist()}


@pytest.mark.parametrize(
    ("plugins", "changes", "message"),
    [
        ([BOX._replace(actions=1)], {}, "actions is a number from 2"),
        ([BOX._replace(actions=((1, 0),))], {}, "actions is a number from 2"),
        ([BOX._replace(steps=0)], {}, "steps must lie in"),
        ([BOX._replace(observations={"X": ""})], {}, "one number for each"),
        ([BOX._replace(step=lambda state, action: (state[0], 0, False))], {}, "same shapes"),
        ([BOX, BOX._replace(name="cartpole")], {}, "is taken"),
        ([BOX], {"objective": "mean_return"}, "use shortfall"),
        ([BOX, Teacher("t", lambda seen: "left")], {}, "gave 'left', which is no action"),
        ([COMPASS, Teacher("t", lambda seen: 4)], {}, "gave 4"),
    ],
)
def test_mistakes_are_named(plugins, changes, message):
    with pytest.raises(InputError, match=message):
        resolve(config_of(*plugins, **changes))


def test_disagreement_is_measured_on_the_teachers_states():
    teacher = Teacher("black box", lambda seen: np.clip(-seen, [-0.5, -0.1], [0.5, 0.2]))
    config, task, *_ = resolve(config_of(BOX, teacher, test_instances=300))
    rules = [task.read(texts) for texts in (("-X", "-Y"), ("0", "-Y"))]
    same, idle = task.measure(rules, "test", 300, (config.objective,)).mean(axis=(1, 2))
    assert same == pytest.approx(0, abs=1e-7)
    assert idle == pytest.approx(abs(task.shown.actions[2, :, 0]).mean() / 2, rel=0.05)
    assert not np.array_equal(*task.shown.observations[::2])


@pytest.mark.slow
def test_the_example_distils_a_teacher_keeps_the_contract_and_is_explained(tmp_path, capsys):
    config = f"--config={bertgp_jax.__path__[0]}/../examples/own_control.py"
    small = {"population_size": 40, "generations": 8, "test_instances": 20, "instances": 2}
    bertgp_jax.check_contract(bertgp_jax.get_config(config[9:], small))
    words = [config, *(f"--config.{key}={value}" for key, value in small.items())]
    assert main(["run", f"--workdir={tmp_path}", *words]) == 0
    assert "Its mean return is" in capsys.readouterr().out
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["test_objective"] < 0.5 * result["named_rules"]["a constant 0"]
    assert main(["explain", str(tmp_path), *words]) == 0
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "What it does where" in page and "Weighted complexity" in page


def test_the_front_of_an_explanation_is_chosen_in_validation(monkeypatch):
    setup = resolve(bertgp_jax.get_config("gp:cartpole"))
    policies = [setup.task.read([text]) for text in ("SPIN", "SPIN + ANGLE", "SPIN + 2 * ANGLE")]
    returns = {"validation": [100, 300, 200], "test": [150, 120, 400]}

    def measure(individuals, split, count, objectives):
        own = np.array([returns[split][policies.index(rules)] for rules in individuals], float)
        columns = [own if name == "mean_return" else 500 - own for name in objectives]
        return np.stack(columns, axis=1)[:, None].repeat(count, axis=1)

    monkeypatch.setattr(setup.task, "measure", measure)
    evaluator = held.Evaluator(held.TestSet(setup.task, "shortfall", 5))
    offers_by = functools.partial(offers, evaluator, 5, policies)
    _, front = explanation.front(setup.task, offers_by)
    assert front == [(policies[0], 1, 150), (policies[1], 3, 120)]
