"""The strings that `to_disk` and `to_bytes` save."""

import pickle
from copy import deepcopy

import numpy as np
import pytest
import spacy
import srsly
from spacy.tokens import Doc

PRIVATE_TEXT = "Zyxwort paid kw7731@example.org in Paris"


def read_saved_strings(nlp, directory):
    nlp.to_disk(directory)
    strings = srsly.read_json(directory / "vocab/strings.json")
    assert srsly.json_loads(srsly.msgpack_loads(srsly.msgpack_loads(nlp.to_bytes())["vocab"])["strings"]) == strings
    return strings


@pytest.mark.parametrize("transform", [lambda nlp: nlp, deepcopy, lambda nlp: pickle.loads(pickle.dumps(nlp))])
def test_only_labels_are_saved(nlp, tmp_path, transform):
    doc = nlp(PRIVATE_TEXT)
    assert read_saved_strings(transform(nlp), tmp_path) == ["LOC", "ORG", "PER"]
    assert doc.text == PRIVATE_TEXT


def test_other_components_retain_their_strings(trained_directory, tmp_path):
    nlp = spacy.load(trained_directory)
    nlp.add_pipe("entity_ruler", first=True).add_patterns([{"label": "DRUG", "pattern": "aspirin", "id": "B01AC06"}])
    nlp.vocab.strings.add("registered by a component")
    nlp.vocab.set_vector("ibuprofen", np.ones(3, np.float32))
    nlp(f"{PRIVATE_TEXT} DRUG aspirin ibuprofen")
    strings = set(read_saved_strings(nlp, tmp_path))
    assert {"DRUG", "PER", "ibuprofen", "registered by a component"} <= strings
    assert strings.isdisjoint({"Zyxwort", "zyxwort", "ort", "kw7731@example.org"})
    loaded = spacy.load(tmp_path)
    assert [loaded.vocab.strings[key] for key in loaded.vocab.vectors] == ["ibuprofen"]
    assert [(ent.label_, ent.id_) for ent in loaded("aspirin in Paris").ents] == [("DRUG", "B01AC06"), ("LOC", "")]


def test_other_pipelines_are_unchanged(trained_directory, tmp_path):
    other = spacy.blank("xx")
    nlp = spacy.load(trained_directory, vocab=other.vocab)
    Doc(other.vocab, ["Zyxwort"])
    assert isinstance(nlp, type(other))
    assert "Zyxwort" not in read_saved_strings(nlp, tmp_path)
    assert "Zyxwort" in read_saved_strings(other, tmp_path)


@pytest.mark.parametrize("exclude", ["vocab", "strings"])
def test_exclude_is_honoured(trained_directory, tmp_path, exclude):
    spacy.load(trained_directory).to_disk(tmp_path, exclude=[exclude])
    assert not (tmp_path / "vocab/strings.json").exists()
