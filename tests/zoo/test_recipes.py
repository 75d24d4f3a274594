import pytest

from zoo.recipes import FOLDER, Recipe, agent_names
from zoo.values import parse_pairs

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
    assert len({Recipe(name).config().folder_name() for name in agent_names()}) == len(
        agent_names()
    )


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
    ],
)
def test_a_bad_recipe_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        config_from(tmp_path, content)


def test_a_file_that_extends_a_recipe_is_an_agent_of_its_own(tmp_path):
    config = config_from(tmp_path, "extends: reg\ngamma: 0.5", agent=None)
    assert config.flat() == Recipe("reg").config().flat() | {"agent": "mine", "gamma": 0.5}


def test_values_are_read_as_python_or_yaml():
    pairs = ["a:1e-3", "b:(1,2)", "c:[red,blue]", "d:None", "e:true", "f:no", "g:x:y"]
    assert parse_pairs(pairs) == {
        "a": 0.001, "b": (1, 2), "c": ["red", "blue"], "d": None, "e": True, "f": "no", "g": "x:y"
    }  # fmt: skip


def test_an_env_id_cannot_lead_out_of_the_log_folder():
    assert "/" not in Recipe("ves").config({"env": "../../x/y-v0"}).folder_name()
