"""Files and commands of earlier releases keep working. tests/fixtures/README.md describes the fixtures."""

import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest
import spacy
from spacy.training import Example
from typer.main import get_command

from uner.cli import app
from uner.data.docbin import read_docbin
from uner.data.reader import read_annotated
from uner.errors import UnerError
from uner.llm_annotation.client import AnnotationClient
from uner.llm_annotation.guidelines import Guidelines
from uner.storage import check_format, read_record

FIXTURES = Path(__file__).parent / "fixtures"
MODEL = Path("training/demo/xx/model")
OPTIONS = ["--catalogue=corpus/sample/catalogue.toml", "--size=demo", "--langs=none"]
SETTINGS = "recipe.joint.epochs=20,recipe.joint.learn_rate=0.004,recipe.checkpoint_seconds=0"
TRAIN = ["train", *OPTIONS, "--encoder=encoder", f"--set={SETTINGS}"]


@pytest.fixture(autouse=True)
def format1_project(tmp_path, monkeypatch):
    shutil.unpack_archive(FIXTURES / "format1_project.zip", tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=[1, 2])
def train_command(request):
    """Unpacks the model and checkpoint of each format, and returns the command that trained them."""
    if request.param == 1:
        return TRAIN
    shutil.rmtree(MODEL)
    shutil.unpack_archive(FIXTURES / "format2_model.zip")
    return [*TRAIN[:-1], f"{TRAIN[-1]},components.ner.model.halt_after=1"]


@pytest.mark.usefixtures("train_command")
@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_pipeline_predicts_stored_entities(precision):
    expected = json.loads(Path("expected_entities.json").read_bytes())[precision]
    nlp = spacy.load(MODEL, config={"components.ner.model.precision": precision})
    actual = {
        doc.text: [[span.start_char, span.end_char, span.label_, span._.score] for span in doc.ents]
        for doc in nlp.pipe(expected)
    }
    assert actual == {text: [pytest.approx(span, abs=0.01) for span in spans] for text, spans in expected.items()}


@pytest.mark.usefixtures("train_command")
def test_pipeline_is_fine_tuned_and_saved_without_training_words():
    nlp = spacy.load(MODEL)
    optimizer = nlp.resume_training()
    assert optimizer.learn_rate == 1e-5
    assert nlp.update([Example.from_dict(nlp.make_doc("in Oslo"), {"entities": [(3, 7, "LOC")]})], sgd=optimizer)["ner"]
    nlp.to_disk("tuned")
    assert json.loads(Path("tuned/vocab/strings.json").read_bytes()) == ["LOC", "ORG", "PER"]


def test_docbin_matches_source_file():
    actual = read_docbin(Path("corpus/docbin/da_sample-ud-train.spacy"))
    expected = read_annotated(Path("corpus/sample/da_sample-ud-train.iob2"))
    for field in ("words", "spaces", "entities", "id", "document"):
        assert [getattr(sentence, field) for sentence in actual] == [getattr(sentence, field) for sentence in expected]


def test_finished_steps_are_not_repeated(uner):
    run = read_record(MODEL / "run.json")
    for command in (["fetch", OPTIONS[0]], ["convert"], TRAIN):
        assert "Skipped" in uner(*command)
    assert read_record(MODEL / "run.json") == run


def test_changed_seed_keeps_model_and_checkpoint(uner):
    command = [*TRAIN[:-1], f"{TRAIN[-1]},system.seed=1"]
    with pytest.raises(SystemExit, match=r"different inputs:\n  system\.seed was 0, is now 1\nTo keep"):
        uner(*command)
    shutil.move("checkpoint.safetensors", MODEL.parent)
    with pytest.raises(SystemExit, match=r"checkpoint\.safetensors was trained with different inputs"):
        uner(*command)


def test_checkpoint_resumes(uner, train_command):
    expected = read_record(MODEL / "run.json")
    shutil.rmtree(MODEL)
    shutil.move("checkpoint.safetensors", MODEL.parent)
    assert "checkpoint at step 60" in uner(*train_command)
    actual = read_record(MODEL / "run.json")
    assert actual["fingerprint"] == expected["fingerprint"]
    assert actual["history"][0] == expected["history"][0]
    assert actual["history"][-1]["dev_f"] == pytest.approx(expected["history"][-1]["dev_f"], abs=0.15)


def test_scores_are_reported_and_reproduced(uner):
    expected = read_record(Path("metrics/demo/summary.json"))["joint"]["pooled"]["words"]["per_tag"]
    uner("report", "--size=demo")
    assert "da_sample" in Path("metrics/demo/report.html").read_text(encoding="utf-8")
    assert uner("evaluate", *OPTIONS, "--json")["joint"]["pooled"]["words"]["per_tag"] == expected


def test_wheel_omits_training_words_of_old_model_directory(uner):
    assert "Edinburgh" in (MODEL / "vocab/strings.json").read_text(encoding="utf-8")
    uner("package", *OPTIONS)
    with ZipFile(next(Path("packages").glob("xx_uner_trf-*.whl"))) as wheel:
        assert json.loads(wheel.read("xx_uner_trf/model/vocab/strings.json")) == ["LOC", "ORG", "PER"]


def test_cached_answer_is_read_without_a_request(monkeypatch):
    monkeypatch.setattr(AnnotationClient, "_request", None)
    guidelines = Guidelines("fixture", "Label the names.")
    client = AnnotationClient(
        "http://127.0.0.1:9/v1", "fixture", guidelines, cache=Path("assets/answers.sqlite"), max_tokens=10
    )
    assert client.request_annotations("in Oslo") == [("Oslo", "LOC")]


def test_commands_keep_arguments_and_options():
    commands = get_command(app).commands
    for name, expected in json.loads((FIXTURES / "format1_commands.json").read_bytes()).items():
        arguments = [parameter for parameter in commands[name].params if parameter.param_type_name == "argument"]
        assert [argument.nargs for argument in arguments][: len(expected["arguments"])] == expected["arguments"]
        assert not any(argument.required for argument in arguments[len(expected["arguments"]) :])
        assert {option for parameter in commands[name].params for option in parameter.opts} >= {*expected["options"]}


def test_format_check_accepts_older_and_refuses_newer():
    check_format(Path("file"), 1, 2)
    for version in (3, 0, None, "1"):
        with pytest.raises(UnerError, match="format"):
            check_format(Path("file"), version, 2)
