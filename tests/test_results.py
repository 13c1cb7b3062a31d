"""The committed scores, and what the docs and the configs say about them."""

import json
import re
import runpy
from pathlib import Path

import pytest
from confection import Config
from spacy.util import dict_to_dot

from uner.storage import read_record
from uner.training.recipe import apply_recipe, resolve_recipe
from uner.workflow.config import load_config

ROOT = Path(__file__).parents[1]
WRITER = runpy.run_path(str(ROOT / "scripts/write_tables.py"))
SET_BY_THE_RUN = (
    "recipe",
    "paths",
    "path",
    "lang",
    "max_steps",
    "total_steps",
    "precision",
    "before_to_disk",
    "eval_frequency",
)
RESULTS = ROOT / "results"
MODELS = sorted(path.parent.relative_to(RESULTS).as_posix() for path in RESULTS.rglob("scores.json"))


def read_documented_overrides(size):
    command = re.search(
        rf"--vars.size {size} .*--vars.set (\S+)", (ROOT / "docs/accuracy.md").read_text(encoding="utf-8")
    )
    settings = (setting.split("=") for setting in command[1].split(",")) if command else ()
    return {key: json.loads(value) for key, value in settings}


@pytest.mark.parametrize("page", WRITER["PAGES"], ids=lambda page: page.name)
def test_tables_match_score_files(page):
    text = page.read_text(encoding="utf-8")
    emptied, tables = WRITER["BLOCK"].subn(r"\1", text)
    assert tables
    assert WRITER["render_tables"](emptied) == text, "Run: python scripts/write_tables.py"


@pytest.mark.parametrize("model", MODELS)
def test_model_was_trained_with_documented_config(model):
    run = read_record(RESULTS / model / "scores.json")["run"]
    default, used = (
        load_config(run["size"], read_documented_overrides(run["size"])),
        Config().from_disk(RESULTS / model / "config.cfg"),
    )
    name = "single" if "/transfer/" in model else "joint" if run["language"] == "xx" else "language"
    recipe = resolve_recipe(default, name, run["language"])
    without_effect = {"min_entities": None} if run["steps"] <= recipe["max_steps"] else {}
    assert resolve_recipe(used, name, run["language"]) | without_effect == recipe | without_effect
    assert not run["teacher"] or used["recipe"]["teacher"].items() <= default["recipe"]["teacher"].items()
    settings = dict_to_dot(apply_recipe(default, recipe, list(run["train"])).interpolate())
    expected = {key: value for key, value in settings.items() if not set(key.split(".")) & set(SET_BY_THE_RUN)}
    expected = {key: value for key, value in expected.items() if ".learn_rate." not in key}
    assert expected.items() <= dict_to_dot(used).items()


@pytest.mark.parametrize("model", MODELS)
def test_each_model_finds_every_label(model):
    tags = read_record(RESULTS / model / "scores.json")["pooled"]["words"]["per_tag"]
    assert [label for label, counts in tags.items() if not counts["tp"]] == []
