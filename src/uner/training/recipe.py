"""A model's section under [recipe], and the settings that it overrides in the rest of the config."""

from functools import reduce
from math import ceil
from operator import getitem
from typing import NotRequired, TypedDict, cast

from confection import Config

# The settings that a recipe may override, each with its section.
_SECTIONS = {
    "batch_pieces": "corpora.train",
    "dropout": "training",
    "entity_free": "corpora.train",
    "frozen": "components.ner.model",
    "pruning_threshold": "components.ner",
}
OPTIONAL_SETTINGS = {*_SECTIONS, "min_steps", "min_entities"}


class Recipe(TypedDict):
    """A recipe may also have the keys of `_SECTIONS`, and a value of `batch_sentences` under a corpus's name."""

    epochs: float
    max_steps: int  # 0 for no limit
    learn_rate: float
    min_steps: NotRequired[int]
    min_entities: NotRequired[int]
    batch_sentences: NotRequired[int]


def resolve_recipe(config: Config, name: str, language: str) -> Recipe:
    """A subsection such as [recipe.language.zh] overrides the recipe for that language."""
    section = config.interpolate()["recipe"][name]
    shared = {key: value for key, value in section.items() if not isinstance(value, dict)}
    return cast(Recipe, shared | section.get(language, {}))


def apply_recipe(config: Config, recipe: Recipe, corpus_names: list[str]) -> Config:
    """Return the config for training on these corpora. The step count is set later, since it needs the tokenizer."""
    config = config.copy()
    config["training"]["optimizer"]["learn_rate"]["peak"] = recipe["learn_rate"]
    for name in recipe.keys() & _SECTIONS.keys():
        reduce(getitem, _SECTIONS[name].split("."), config)[name] = recipe.get(name)
    if sentence_count := recipe.get("batch_sentences"):
        first, *others = corpus_names
        config["corpora"]["train"]["batch_sentences"] = sentence_count if others else recipe.get(first, sentence_count)
    return config


def count_steps(recipe: Recipe, *, epoch_steps: float, min_label_count: float) -> int:
    """`min_label_count` is the count of the rarest label in an epoch, which `min_entities` raises `max_steps` for."""
    step_count = max(ceil(recipe["epochs"] * epoch_steps), recipe.get("min_steps", 1))
    limit = max(recipe["max_steps"] or step_count, ceil(epoch_steps * recipe.get("min_entities", 0) / min_label_count))
    return int(min(step_count, limit))
