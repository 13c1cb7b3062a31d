import json
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
import spacy

import uner as library
from uner.data.holdout import split_train_dev
from uner.data.sentence import Sentence
from uner.integrity import load_run_metadata
from uner.project import TEMPLATE_PATHS
from uner.runtime.metrics import Entity
from uner.schemas import RunMetadata
from uner.training.sampling import split_long_sentence

SCHEDULES = ",".join(f"recipe.{name}.learn_rate=0.003,recipe.{name}.min_steps=40" for name in ("own", "fresh"))
SHORT_RUN_OPTIONS = ["--size=demo", f"--set={SCHEDULES},components.ner.model.layers=1"]


@pytest.fixture
def training_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sentences = [
        f"{'we O,' * count}{verb} O,Siemens B-PRODUCT,in O,Paris B-LOC,,"
        for count in range(10)
        for verb in ("met", "visited")
    ]
    Path("custom.conll").write_text("".join(sentences).replace(",", "\n"))
    return "custom.conll"


def test_fine_tune_evaluate_and_package_outside_any_project(uner, training_file, model_directory, tmp_path):
    parent = shutil.copytree(model_directory, tmp_path / "parent")
    meta = json.loads((parent / "meta.json").read_text())
    source = {"name": "da_ddt", "author": "them", "license": "CC-BY-SA-4.0", "sha256": "0"}
    (parent / "meta.json").write_text(json.dumps({**meta, "sources": [source]}))
    command = ["train", training_file, "--from", parent, "-o", "model", *SHORT_RUN_OPTIONS]
    assert "2 of its 20 sentences are held out" in uner(*command)
    with pytest.raises(SystemExit, match="language was xx, is now de"):
        uner(*command, "--lang=de")
    assert not Path(".model.training").exists()
    Path(".model.training").mkdir()
    (checkpoint := Path(".model.training/checkpoint.safetensors")).touch()
    assert "Skipped" in uner(*command)
    assert checkpoint.exists()
    assert predict_entities("met Siemens in Paris") == [("Siemens", "PRODUCT"), ("Paris", "LOC")]
    scores = uner("evaluate", training_file, "--model", "model", "-o", "predictions", "--json")[training_file]
    assert scores["per_tag"]["PRODUCT"]["tp"] == 20
    assert uner("score", training_file, "predictions/custom.iob2", "--json").items() <= scores.items()
    assert "CC-BY-SA-4.0 AND LicenseRef-Proprietary" in uner("package", "model", "--name", "acme_ner")
    with ZipFile(next(Path("packages").glob("acme_ner-*.whl"))) as wheel:
        assert b'factory = "acme_ner_ner"' in wheel.read("acme_ner/model/config.cfg")
        assert b"| da_ddt | them |" in wheel.read("acme_ner/README.md")


@pytest.fixture
def drug_file(tmp_path, monkeypatch):
    """Only DRUG is annotated."""
    monkeypatch.chdir(tmp_path)
    sentences = [
        f"{'we O,' * count}met O,{name} O,with O,today B-DRUG,," for count in range(10) for name in ("Siemens", "Paris")
    ]
    Path("drugs.conll").write_text("".join(sentences).replace(",", "\n"))
    return "drugs.conll"


def predict_entities(text):
    return [(entity.text, entity.label_) for entity in spacy.load("model")(text).ents]


def test_new_label_retains_source_labels(uner, drug_file, model_directory, monkeypatch):
    command = ["train", drug_file, "--from", model_directory, "-o", "model", *SHORT_RUN_OPTIONS]
    output = uner(*command)
    assert predict_entities("we met Siemens with today") == [("Siemens", "ORG"), ("today", "DRUG")]
    assert predict_entities("we visited Angela Merkel in Paris") == [("Angela Merkel", "PER"), ("Paris", "LOC")]
    run = load_run_metadata(Path("model"))
    assert list(run["train"]) == [drug_file, "general text"]
    assert run["history"][0]["step"] > 0
    assert run["comparison"]["dev"] == {"DRUG": {"before": 0, "after": 1, "sentences": 2, "entities": 2}}
    retention = run["comparison"]["retention"]
    assert retention["before"] == 1 > retention["after"] > 0
    report = [
        "Dev F1 of DRUG: 0.0 before, 100.0 after, on 2 entities in 2 sentences.",
        f"on {retention['entities']} entities in {retention['sentences']} sentences.",
    ]
    assert all(line in output for line in report)
    monkeypatch.delattr("uner.workflow.retention.load_pipeline")  # an up-to-date model needs no predictions
    output = uner(*command)
    assert all(line in output for line in ["Skipped", *report])
    for option in ("--rehearsal=false", "--labels=DRUG,PER"):
        with pytest.raises(SystemExit, match="different inputs"):
            uner(*command, option)


@pytest.mark.parametrize(("labels", "has_retention"), [("PRODUCT", False), ("PER, PRODUCT", True)])
def test_exact_labels(uner, training_file, model_directory, labels, has_retention):
    options = ["--labels", labels, "--rehearsal=false", *SHORT_RUN_OPTIONS]
    output = uner("train", training_file, "--from", model_directory, "-o", "model", *options)
    assert spacy.load("model").pipe_labels["ner"] == labels.split(", ")
    assert predict_entities("met Siemens in Paris") == [("Siemens", "PRODUCT")]
    assert list(load_run_metadata(Path("model"))["train"]) == [training_file]
    assert ("Retention" in output) == has_retention


def test_retained_label_without_examples_is_reported(drug_file, model_directory, caplog):
    overrides = {"recipe.own.min_steps": 1, "recipe.own.max_steps": 1}
    library.train_from_files(
        [drug_file], "model", source_model=model_directory, rehearsal=False, size="demo", overrides=overrides
    )
    assert "No training sentence has PER, which the model may forget" in caplog.text


@pytest.mark.parametrize(("labels", "message"), [("DURG", "DRUG, LOC, ORG, PER"), ("PER", "contain no entities")])
def test_unusable_labels_are_refused(uner, drug_file, model_directory, labels, message):
    with pytest.raises(SystemExit, match=message):
        uner("train", drug_file, "--from", model_directory, "-o", "model", "--labels", labels, *SHORT_RUN_OPTIONS)


@pytest.mark.parametrize("has_gates", [False, True])
def test_gated_source_model_learns_new_label(drug_file, pruned_model_directory, has_gates):
    overrides = {"recipe.own.learn_rate": 0.002, "recipe.own.min_steps": 40}
    if has_gates:
        overrides |= {"components.ner.model.halt_after": 1, "components.ner.model.drop_after": 2}
    library.train_from_files(
        [drug_file], "model", source_model=pruned_model_directory, rehearsal=False, size="demo", overrides=overrides
    )
    assert Path("model/ner/gates.safetensors").exists() == has_gates
    assert predict_entities("we met Siemens with today") == [("Siemens", "ORG"), ("today", "DRUG")]


def test_pretrained_encoder_with_dev_file(training_file, tiny_encoder):
    Path("dev.jsonl").write_text('{"text": "then Siemens", "label": [[5, 12, "PRODUCT"]]}')
    overrides = {"recipe.fresh.learn_rate": 0.003, "recipe.fresh.min_steps": 40}
    overrides |= {"components.ner.model.name": str(tiny_encoder), "components.ner.model.layers": 1}
    run = library.train_from_files(
        [training_file], "model", dev_files=["dev.jsonl"], language="de", size="demo", overrides=overrides
    )
    assert (list(run["dev"]), RunMetadata.__annotations__.keys() - run.keys()) == (["dev.jsonl"], {"comparison"})
    assert library.evaluate_files("model", ["dev.jsonl"])["dev.jsonl"]["micro"]["f"] == 1
    nlp = spacy.load("model")
    assert (nlp.lang, nlp.pipe_labels["ner"], nlp.meta["performance"]["ents_f"]) == ("de", ["LOC", "PRODUCT"], 1)


@pytest.mark.parametrize("output", [".", "papers"])
def test_non_model_directory_is_never_replaced(uner, training_file, output):
    Path("papers").mkdir()
    Path("papers/thesis.tex").touch()
    with pytest.raises(SystemExit, match=r"overwrite|contains no run.json"):
        uner("train", training_file, "-o", output, *SHORT_RUN_OPTIONS)


def test_replace_labels_keeps_shared_weights(model_directory):
    nlp = spacy.load(model_directory)
    nlp.get_pipe("ner").replace_labels(["PER", "NEW", "LOC"])
    assert [(entity.text, entity.label_) for entity in nlp("met Angela Merkel in Paris").ents] == [
        ("Angela Merkel", "PER"),
        ("Paris", "LOC"),
    ]


def test_duplicate_sentences_stay_in_one_split():
    train, dev = split_train_dev([Sentence((str(index % 20),), (False,), ()) for index in range(100)], "x")
    assert (len(train), len(dev), set(train) & set(dev)) == (90, 10, set())


def test_long_sentence_is_split_between_entities():
    words = ("St", ".", "Paul", "won", ".") * 100
    sentence = Sentence(
        words, (True,) * 499 + (False,), tuple(Entity(start, start + 3, "PER") for start in range(0, 500, 5))
    )
    assert [(part.words, part.entities) for part in split_long_sentence(sentence)] == [
        (words[:5], ((0, 3, "PER"),))
    ] * 100


def test_catalogue_entry_adds_language(uner, training_file, tiny_encoder, monkeypatch):
    uner("init", "project")
    with pytest.raises(SystemExit, match="already contains"):
        uner("init", "project")
    monkeypatch.chdir("project")
    with Path("corpus/sample/catalogue.toml").open("a") as catalogue:
        catalogue.write(
            '[corpora.qaa]\nlanguage = "qaa"\nlicence = "CC-BY-NC-4.0"\nlabels.train.file = "../../../custom.conll"\n'
        )
    options = ["--catalogue=corpus/sample/catalogue.toml", "--size=demo", "--langs=qaa"]
    uner("fetch", options[0])
    assert "held out" in uner("convert")
    settings = "--set=recipe.joint.max_steps=2,recipe.language.max_steps=2,components.ner.model.layers=1"
    assert "Labels: LOC, ORG, PER, PRODUCT" in uner("train", *options, "--encoder", tiny_encoder, settings)
    uner("evaluate", *options)
    wheels = library.package_models(
        library.load_catalogue("corpus/sample/catalogue.toml"), library.Workspace(), size="demo", languages=["qaa"]
    )
    assert [wheel.name.partition("-")[0] for wheel in wheels[:2]] == ["xx_uner_trf", "qaa_uner_trf"]
    with ZipFile(wheels[1]) as wheel:
        assert json.loads(wheel.read("qaa_uner_trf/meta.json"))["license"] == "CC-BY-NC-4.0 AND MIT"


def test_library_wheel_contains_project_template(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "--target=wheel", "--directory", tmp_path], check=True)
    with ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    assert (tmp_path / "site/uner/training/general_text/en.txt").exists()
    subprocess.run([sys.executable, "-m", "uner", "init", tmp_path / "new"], cwd=tmp_path / "site", check=True)
    assert all(
        (tmp_path / "site/uner/template" / name).exists() and (tmp_path / "new" / name).exists()
        for name in TEMPLATE_PATHS
    )
