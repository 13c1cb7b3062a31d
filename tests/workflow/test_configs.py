"""The shipped configs accept the same `--set` keys."""

from confection import Config
from spacy.util import dict_to_dot

from uner.training.recipe import OPTIONAL_SETTINGS


def get_required_keys(size):
    keys = dict_to_dot(Config().from_disk(f"configs/{size}.cfg"))
    return {key for key in keys if not (key.startswith("recipe.") and key.split(".")[-1] in OPTIONAL_SETTINGS)}


def test_sizes_have_same_keys():
    assert get_required_keys("small") == get_required_keys("base") == get_required_keys("large")


def test_demo_lacks_only_language_recipes():
    prefixes = ("recipe.language.he.", "recipe.language.qaf.", "recipe.language.zh.")
    assert get_required_keys("demo") == {key for key in get_required_keys("base") if not key.startswith(prefixes)}
