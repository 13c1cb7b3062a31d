"""Content, name and version of a wheel that is built from a user's private data."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
import spacy
import torch
from markdown_it import MarkdownIt
from spacy.training import Example

from uner.cli import app

PRIVATE_WORDS = ["Zyxwort", "kw7731", "Qoph"]
FILE_NAME = "<b>a|b*c*_[d](e).jsonl"
SETTINGS = "recipe.fresh.learn_rate=0.003,recipe.fresh.min_steps=40,components.ner.model.layers=1"


def train_private_model(directory, encoder, seed=0):
    options = [f"--encoder={encoder}", "--size=demo", f"--set={SETTINGS},system.seed={seed}"]
    return ["train", str(directory / FILE_NAME), "-o", str(directory / "model"), *options]


@pytest.fixture(scope="module")
def private_directory(tiny_encoder, tmp_path_factory):
    directory = tmp_path_factory.mktemp("private")
    records = [{"text": f"Zyxwort paid {index} to kw7731 in Qoph", "label": [[0, 7, "PER"]]} for index in range(20)]
    (directory / FILE_NAME).write_text("\n".join(map(json.dumps, records)))
    app(train_private_model(directory, tiny_encoder), standalone_mode=False)
    return directory


@pytest.fixture(autouse=True)
def working_copy(private_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(private_directory, tmp_path / "work"))


@pytest.fixture
def build_wheel(uner):
    def build(*options):
        uner("package", "model", "--name=acme_ner", *options)
        return max(Path("packages").glob("*.whl"), key=lambda path: path.stat().st_mtime_ns)

    return build


def test_no_training_words_or_stray_files_are_saved(build_wheel):
    saved = b"".join(path.read_bytes() for path in Path("model").rglob("*") if path.is_file())
    for stray in ("notes.txt", "ner/notes.txt", "vocab/notes.txt"):
        Path("model", stray).write_text("Zyxwort")
    with ZipFile(build_wheel()) as wheel:
        packaged = b"".join(map(wheel.read, wheel.namelist()))
    assert [word for word in PRIVATE_WORDS if word.encode() in saved + packaged] == []


def test_new_weights_get_a_new_version(uner, build_wheel, tiny_encoder):
    published, first = build_wheel("--version=1.2"), build_wheel()
    assert published.name == "acme_ner-1.2-py3-none-any.whl"
    assert first.name.startswith("acme_ner-0.1.0+demo.")
    shutil.rmtree("model")
    uner(*train_private_model(Path(), tiny_encoder, seed=1))
    second = build_wheel()
    assert second != first
    assert {*Path("packages").iterdir()} == {published, second}
    with pytest.raises(SystemExit, match="PEP 440"):
        build_wheel("--version=latest")


@pytest.mark.parametrize("name", ["spacy", "class", "json", "uner", "pyyaml", "Acme-NER"])
def test_conflicting_name_is_refused(uner, name):
    with pytest.raises(SystemExit, match=f"--name.*{name}"):
        uner("package", "model", "--name", name)


def test_card_renders_file_name_as_text(build_wheel):
    with ZipFile(build_wheel()) as wheel:
        html = MarkdownIt().enable("table").render(wheel.read("acme_ner/README.md").decode())
    assert "<td>&lt;b&gt;a|b*c*_[d](e).jsonl</td>" in html


@pytest.mark.parametrize("file_name", ["int8.onnx", "encoder.safetensors", "tokenizer.json"])
@pytest.mark.parametrize("is_truncated", [True, False])
def test_corrupt_file_is_named(uner, tiny_encoder, file_name, is_truncated):
    path = Path("model/ner", file_name)
    half = path.stat().st_size // 2
    path.write_bytes(path.read_bytes()[:-half] + bytes(0 if is_truncated else half))
    for command in (
        train_private_model(Path(), tiny_encoder),
        ["train", FILE_NAME, "--from=model", "-o", "other", "--size=demo"],
        ["evaluate", FILE_NAME, "--model=model"],
        ["package", "model", "--name=acme_ner"],
        ["tag", "in Qoph", "--model=model"],
    ):
        with pytest.raises(SystemExit, match=f"{file_name} is corrupt"):
            uner(*command)
    if is_truncated:
        config = {"components.ner.model.precision": "auto" if file_name == "int8.onnx" else "fp32"}
        with pytest.raises(OSError, match=f"ner/{file_name}"):
            spacy.load("model", config=config)("in Qoph")


@pytest.mark.parametrize("source", ["directory", "sourced"])
def test_resume_training_uses_fine_tuning_learn_rate(source):
    nlp = spacy.load("model", config={"components.ner.model.precision": "fp32"})
    if source == "sourced":  # has spaCy's default optimizer, as a wheel does
        nlp, loaded = spacy.blank("xx"), nlp
        nlp.add_pipe("ner", source=loaded)
    weight = nlp.get_pipe("ner").backend.classifier.encoder.encoder.layer[0].output.dense.weight
    before = weight.detach().clone()
    example = Example.from_dict(nlp.make_doc("in Qoph"), {"entities": [(3, 7, "PER")]})
    nlp.update([example], sgd=nlp.resume_training())
    assert torch.dist(weight, before, torch.inf).item() == pytest.approx(1e-5, rel=0.05)


def test_installation_leaves_score_extension_unregistered():
    code = "import spacy; spacy.blank('en'); spacy.tokens.Span.set_extension('score', default=1)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
