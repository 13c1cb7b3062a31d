"""`uner export`, wheels of saved pipelines, and the examples of docs/integrations.md."""

import os
import re
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
import spacy
import torch
from spacy.training import Example
from thinc.api import Adam
from transformers import AutoModelForTokenClassification, AutoTokenizer

import uner as library
from uner.runtime.paragraphs import extract_paragraphs

TEXT = "we met Angela Merkel in Paris"
ENTITIES = [("Angela Merkel", "PER"), ("Paris", "LOC")]


@pytest.fixture(scope="module")
def exported_directory(model_directory, tmp_path_factory):
    return library.export_model(model_directory, tmp_path_factory.mktemp("export"))


@pytest.fixture
def run_example(model_directory, exported_directory):
    """Execute the documented example that contains `keyword`, and return its variables."""

    def run(keyword, **paths):
        examples = re.findall(r"```python\n(.*?)```", Path("docs/integrations.md").read_text("utf-8"), re.DOTALL)
        (code,) = (example for example in examples if keyword in example)
        for name, path in {"xx_uner_trf": model_directory, "exported": exported_directory, **paths}.items():
            code = code.replace(f'"{name}"', repr(str(path)))
        exec(code, namespace := {"__name__": __name__})
        return namespace

    return run


@pytest.mark.parametrize("family", ["xlm-roberta", "bert", "distilbert"])
def test_exported_logits_match(uner, create_random_pipeline, tmp_path, family):
    create_random_pipeline(family, precision="fp32").to_disk(tmp_path / "model")
    uner("export", tmp_path / "model", "-o", tmp_path / "out")
    nlp = spacy.load(tmp_path / "model")
    ner = nlp.get_pipe("ner")
    (window,) = ner.window_encoder.encode_paragraphs(extract_paragraphs(nlp.make_doc(TEXT)))
    inputs = AutoTokenizer.from_pretrained(tmp_path / "out")(TEXT, return_tensors="pt")
    actual = AutoModelForTokenClassification.from_pretrained(tmp_path / "out")(**inputs).logits[
        0, window.token_piece_indices
    ]
    torch.testing.assert_close(actual, ner.backend.compute_logits([window]), atol=1e-3, rtol=1e-3)
    with pytest.raises(SystemExit, match="exists"):
        uner("export", tmp_path / "model", "-o", tmp_path / "model")


def test_transformers_pipeline_tags(run_example):
    example = run_example("aggregation_strategy")
    entities = example["entities"]
    assert [(TEXT[entity["start"] : entity["end"]].strip(), entity["entity_group"]) for entity in entities] == ENTITIES
    long_text = f"{'we met today ' * 200}in Paris"
    assert example["tagger"](long_text)[-1]["end"] == len(long_text)


def test_listener_trains_on_export(run_example):
    spacy.util.fix_random_seed(0)
    nlp, texts = run_example("TransformerListener")["nlp"], {"in Paris": 1, "we met today": 0}
    examples = [Example.from_dict(nlp.make_doc(text), {"cats": {"a": y, "b": 1 - y}}) for text, y in texts.items()]
    nlp.initialize(lambda: examples)
    optimizer = Adam(0.01)
    losses = [nlp.update(examples, sgd=optimizer) for _ in range(15)]
    assert any(loss["transformer"] for loss in losses)
    assert [round(doc.cats["a"]) for doc in nlp.pipe(texts)] == [1, 0]


def test_existing_pipeline_adds_its_labels(run_example, tmp_path):
    spacy.util.fix_random_seed(0)
    other, text = spacy.blank("en"), f"{TEXT} today"
    other.add_pipe("ner")
    example = Example.from_dict(other.make_doc(text), {"entities": [(0, 2, "NORP"), (24, 29, "GPE"), (30, 35, "DATE")]})
    optimizer = other.initialize(lambda: [example])
    for _ in range(30):
        other.update([example], sgd=optimizer)
    other.to_disk(tmp_path)
    doc = run_example("filter_labels", en_core_web_sm=tmp_path)["nlp"](text)
    assert [(ent.text, ent.label_) for ent in doc.ents] == [*ENTITIES, ("today", "DATE")]


def test_presidio_keeps_scores_and_context(run_example, nlp):
    pytest.importorskip("presidio_analyzer")
    example = run_example("presidio")
    scores = {result.entity_type: result.score for result in example["results"] if result.start == 0}
    assert scores["PERSON"] == pytest.approx(nlp("Angela Merkel in Paris, phone 212-555-0123").ents[0]._.score)
    with_context, without_context = (
        example["analyzer"].analyze(f"{word} 212-555-0123", "en", ["PHONE_NUMBER"])[0].score
        for word in ("Phone", "today")
    )
    assert with_context > without_context


def test_saved_pipeline_is_packaged_without_its_words(nlp, tmp_path):
    saved = spacy.blank("en")
    saved.add_pipe("ner", source=nlp)
    saved("Zyxwort")
    saved.to_disk(tmp_path / "saved")
    assert "Zyxwort" in (tmp_path / "saved/vocab/strings.json").read_text("utf-8")
    with ZipFile(library.package_model(tmp_path / "saved", tmp_path, name="acme_ner", lite=True)) as wheel:
        assert b"Zyxwort" not in b"".join(map(wheel.read, wheel.namelist()))
        wheel.extractall(tmp_path / "site")
    code = "import spacy; nlp = spacy.load('acme_ner'); nlp('Zyxwort'); nlp.to_disk('again'); "
    code += f'print(nlp({TEXT!r}).ents, nlp("don\'t")[0])'
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), *sys.path])}
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)
    assert output == "(Angela Merkel, Paris) do\n"
    assert "Zyxwort" not in (tmp_path / "again/vocab/strings.json").read_text("utf-8")
    with ZipFile(library.package_model(tmp_path / "again", tmp_path, name="other_ner", lite=True)) as wheel:
        assert b"acme" not in wheel.read("other_ner/model/config.cfg")
    with pytest.raises(library.UnerError, match="Pass --lite"):
        library.package_model(tmp_path / "again", tmp_path, name="other_ner")
    saved.add_pipe("sentencizer")
    saved.to_disk(tmp_path / "saved")
    with pytest.raises(library.UnerError, match="spacy package"):
        library.package_model(tmp_path / "saved", tmp_path, name="acme_ner")
