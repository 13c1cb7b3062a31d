import pytest

from uner.errors import UnerError
from uner.training.recipe import apply_recipe, count_steps, resolve_recipe
from uner.workflow.config import load_config


@pytest.fixture
def config():
    config = load_config("base", {})
    config["recipe"]["language"] = {
        "epochs": 1,
        "learn_rate": 0.1,
        "zh": {"epochs": 2, "frozen": 0, "entity_free": 0.2},
    }
    return config


def test_subsection_applies_to_its_language_only(config):
    assert resolve_recipe(config, "language", "da") == {"epochs": 1, "learn_rate": 0.1}
    assert resolve_recipe(config, "language", "zh") == {"epochs": 2, "learn_rate": 0.1, "frozen": 0, "entity_free": 0.2}


def test_recipe_overrides_a_copy_of_the_config(config):
    before = config.to_str()
    applied = apply_recipe(config, resolve_recipe(config, "language", "zh"), ["zh_gsd"])
    assert applied["components"]["ner"]["model"]["frozen"] == 0
    assert applied["corpora"]["train"]["entity_free"] == 0.2
    assert applied["training"]["optimizer"]["learn_rate"]["peak"] == 0.1
    assert config.to_str() == before


@pytest.mark.parametrize("size", ["small", "base", "large"])
def test_optional_setting_can_be_added(size):
    config = load_config(size, {"recipe.language.dropout": 0.2, "recipe.language.zh.frozen": 0})
    applied = apply_recipe(config, resolve_recipe(config, "language", "zh"), ["zh_gsd"])
    assert applied["training"]["dropout"] == 0.2
    assert applied["components"]["ner"]["model"]["frozen"] == 0


@pytest.mark.parametrize("key", ["recipe.joint.droput", "recipe.dropout", "recipe.teacher.dropout", "nlp.dropout"])
def test_unknown_setting_is_refused(key):
    with pytest.raises(UnerError, match=f"has no setting {key}"):
        load_config("base", {key: 0.1})


@pytest.mark.parametrize(
    ("changes", "steps"),
    [
        ({}, 600),
        ({"min_steps": 700}, 700),
        ({"min_steps": 700, "max_steps": 200}, 200),
        ({"max_steps": 200, "min_entities": 100}, 200),
        ({"max_steps": 200, "min_entities": 175}, 350),
        ({"max_steps": 200, "min_entities": 9000}, 600),
    ],
)
def test_rare_label_raises_max_steps_but_not_epochs(changes, steps):
    assert count_steps({"epochs": 6, "max_steps": 0, **changes}, epoch_steps=100, min_label_count=50) == steps


def test_base_transfer_schedule_is_short_unless_a_label_is_rare():
    recipe = resolve_recipe(load_config("base", {}), "single", "any")
    assert count_steps(recipe, epoch_steps=140, min_label_count=1500) == 200
    assert count_steps(recipe, epoch_steps=140, min_label_count=150) == 560
