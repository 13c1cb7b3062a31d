"""spaCy's debug commands on the shipped configs."""

from pathlib import Path

import pytest
from spacy.cli.debug_config import debug_config
from spacy.cli.debug_data import debug_data
from spacy.training.initialize import init_nlp
from spacy.util import load_config, registry

CONFIGS = sorted(Path(__file__).parents[2].glob("configs/*.cfg"))


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)
def test_debug_commands_accept_the_config(config, short_spacy_run, capsys):
    overrides = {key: value for key, value in short_spacy_run.items() if not key.startswith(("training", "recipe"))}
    debug_config(config)
    assert "Config is valid" in capsys.readouterr().out
    debug_data(config, config_overrides=overrides, silent=False)
    assert "checks passed" in capsys.readouterr().out


def test_each_call_of_the_corpus_is_a_new_seeded_epoch(short_spacy_run):
    config = load_config("configs/demo.cfg", overrides=short_spacy_run)
    nlp = init_nlp(config)
    corpus, repeated = (registry.resolve(config.interpolate()["corpora"])["train"] for _ in range(2))
    first, second, expected = ([example.text for example in reader(nlp)] for reader in (corpus, corpus, repeated))
    assert first == expected != second
