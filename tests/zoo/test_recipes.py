import json
import random

import pytest

from zoo.recipes import FOLDER, Recipe, agent_names
from zoo.recipes.values import parse_pairs, read_mapping

CLEAN = "learning_rate: 0.002\nn_timesteps: 100000\nenv_kwargs:\n  colors: [red]\n"


def config_from(tmp_path, content, agent="ves"):
    path = tmp_path / "mine.yml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Recipe(agent, path).config()


@pytest.mark.parametrize("size", ["8x8", "16x16"])
def test_the_three_agents_differ_in_shaping_and_training_world_only(size):
    rest, differences = [], {}
    for agent in ("reg", "ves", "ves_me"):
        recipe = Recipe(agent)
        flat = recipe.config({"env": recipe.config().env.replace("8x8", size)}).flat()
        differences[flat.pop("agent")] = flat.pop("encoder_shaping"), flat.pop("env").split("-")[2]
        rest.append(flat)
    assert rest[0] == rest[1] == rest[2]
    assert all(size in env_id for env_id in rest[0]["eval_envs"])
    assert differences == {
        "reg": ("joint", "BlueBalls"),
        "ves": ("value", "BlueBalls"),
        "ves_me": ("value", "MixedBalls"),
    }


def test_every_recipe_has_a_folder_of_its_own():
    assert len({Recipe(name).config().group() for name in agent_names()}) == len(agent_names())


def test_the_published_settings_lie_over_any_size():
    recipe = Recipe("reg", FOLDER / "published" / "alver_precup.yml")
    flat = recipe.config({"env": "vepm/2RDO-16x16-BlueBalls-v0"}).flat()
    assert flat["exploration_fraction"] * flat["n_timesteps"] == 1_000_000
    assert (flat["learning_starts"], flat["batch_size"], flat["encoder_shaping"]) == (
        50_000,
        128,
        "joint",
    )


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("0.002", "2e-3").replace("100000", "100_000"),
        CLEAN.replace("100000", "1e5  # steps"),
        CLEAN.replace("100000", "!!float 1e5"),
        CLEAN.replace("  ", "\t").replace(": ", ":\t"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
        CLEAN + "eval_freq: None\nper_env:\n  vepm/*:\n    # gamma: 0.5\n",
    ],
)
def test_a_recipe_reads_alike_however_it_was_saved(tmp_path, content):
    assert config_from(tmp_path, content) == config_from(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("gamma: 0.9\ngamma: 0.8", "line 2.*duplicate key"),
        ("gamma: !!python/object/apply:os.abort []", "line 1.*constructor"),
        ("gamma:0.9", "name: value"),
        ("extends: reg", "'extends: reg', so it is not ves"),
        ("algorithm: dqn", "'algorithm: dqn', so it is not ves"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
        ("per_env: [1]", "per_env"),
        ("# mine\n\ngamma: 0,9", "mine.yml, line 3: invalid gamma '0,9'"),
        ("gamma: 0.9\ngama: 0.9", "mine.yml, line 2: unknown hyperparameter 'gama'"),
        ("n_envs: 2\nper_env:\n  vepm/*:\n    n_envs: 0", "line 4: invalid n_envs 0"),
        ("eval_freq: true", "line 1: invalid eval_freq True"),
        ("env_kwargs:\n  a:\n\tb: 1", "line 3: indent with tabs or with spaces"),
        ("eval_envs: [a, b\n\ngamma: 0.9", "flow sequence, which starts on line 1"),
        ("gamma: " + "[" * 5000, "20 levels"),
        ("gamma: !!bool maybe", "mine.yml: .*maybe"),
    ],
)
def test_a_bad_recipe_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        config_from(tmp_path, content)


def test_a_bad_flag_is_not_blamed_on_the_file(tmp_path):
    (tmp_path / "mine.yml").write_text("gamma: 0.9")
    with pytest.raises(ValueError, match=r"^invalid gamma 2"):
        Recipe("ves", tmp_path / "mine.yml").config({"gamma": 2})


@pytest.mark.parametrize("content", ["# gamma: 0.5", "env_kwargs:\n  # size: 9"])
def test_what_is_commented_out_changes_nothing(tmp_path, content):
    assert config_from(tmp_path, content) == Recipe("ves").config()


def random_value(rng, depth=0):
    kind = rng.randrange(7 if depth < 2 else 5)
    if kind == 5:
        return [random_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    if kind == 6:
        return {f"key{i}": random_value(rng, depth + 1) for i in range(rng.randrange(3))}
    text = "".join(rng.choices([*"a1 ,:#[{'\"\\é-", "None", "true"], k=rng.randrange(4)))
    number = rng.uniform(-1, 1) * 10.0 ** rng.randint(-20, 20)
    return [None, rng.random() < 0.5, rng.randint(-(10**9), 10**9), number, text][kind]


def test_any_value_reads_alike_from_python_json_and_a_file(tmp_path):
    rng, path = random.Random(0), tmp_path / "values.yml"
    for value in (random_value(rng) for _ in range(300)):
        path.write_text(f"json: {json.dumps(value)}  # a comment", newline="\r\n")
        read = parse_pairs([f"python:{value!r}", f"flag:{json.dumps(value)}"]) | read_mapping(path)
        assert list(map(repr, read.values())) == [repr(value)] * 3


@pytest.mark.filterwarnings("ignore")
def test_a_recipe_with_any_typos_gives_a_config_or_a_value_error(tmp_path):
    typos = [*"\n\t :-#[]{},'\"&*!|>?%@_.e0\0", "", "!!int ", "!!set ", "<<: ", "? [a]", "---"]
    rng, refused = random.Random(0), 0
    for _ in range(300):
        pieces = list(f"algorithm: dqn\nenv: Taxi-v4\n{CLEAN}per_env:\n  Taxi*: {{tau: 1}}\n")
        for place in rng.sample(range(len(pieces)), rng.randint(1, 2)):
            pieces[place] = rng.choice(typos) + pieces[place] * rng.randrange(2)
        try:
            config = config_from(tmp_path, "".join(pieces), agent=None)
        except ValueError:
            refused += 1
        else:
            assert config.parse(json.loads(json.dumps(config.model_dump()))) == config
    assert 100 < refused < 290


def test_a_file_that_extends_a_recipe_is_an_agent_of_its_own(tmp_path):
    config = config_from(tmp_path, "extends: reg\ngamma: 0.5", agent=None)
    assert config.flat() == Recipe("reg").config().flat() | {"agent": "mine", "gamma": 0.5}


def test_values_are_read_as_python_or_yaml():
    pairs = ["a:1e-3", "b:(1,2)", "c:[red,blue]", "d:None", "e:true", "f:no", "g:x:y"]
    assert parse_pairs(pairs) == {
        "a": 0.001, "b": (1, 2), "c": ["red", "blue"], "d": None, "e": True, "f": "no", "g": "x:y"
    }  # fmt: skip
    assert parse_pairs(["colour:#ff0000", "day:2024-01-31", "b:[None,auto]"]) == {
        "colour": "#ff0000", "day": "2024-01-31", "b": [None, "auto"]
    }  # fmt: skip


def test_an_env_id_cannot_lead_out_of_the_log_folder():
    assert "/" not in Recipe("ves").config({"env": "../../x/y-v0"}).group()


@pytest.mark.parametrize(
    "key",
    ["CartPole-v1, Acrobot-v1", "Acrobot-v1,CartPole-v1", "[CartPole-v1, Acrobot-v1]", "Cart*"],
)
def test_a_section_applies_however_its_envs_are_listed(tmp_path, key):
    config = config_from(tmp_path, f"env: CartPole-v1\nper_env:\n  {key}:\n    gamma: 0.5")
    assert config.hyperparams["gamma"] == 0.5


@pytest.mark.parametrize("key", ["CartPole", "cartpole-v1", "CartPol-v1"])
def test_a_section_that_just_misses_its_env_is_refused(tmp_path, key):
    with pytest.raises(ValueError, match=r"line 2: the per_env pattern .* matches no env"):
        config_from(tmp_path, f"env: CartPole-v1\nper_env:\n  {key}:\n    gamma: 0.5")
    other = config_from(tmp_path, "env: CartPole-v1\nper_env:\n  CartPole-v0:\n    gamma: 0.5")
    assert other.hyperparams["gamma"] != 0.5
