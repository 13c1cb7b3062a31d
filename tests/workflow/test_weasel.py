"""The workflow through Weasel, and the use of its wheels in an application."""

import json
import os
import subprocess
import sys
from zipfile import ZipFile

import pytest
import spacy
from packaging.metadata import Metadata

from uner.runtime import RUNTIME
from uner.storage import read_record


@pytest.fixture(scope="module")
def weasel(tiny_encoder, tmp_path_factory):
    work = tmp_path_factory.mktemp("workflow") / "O'Neil's directory"
    variables = {
        "catalogue": "corpus/sample/catalogue.toml",
        "size": "small",
        "langs": "zh",
        "encoder": tiny_encoder,
        "set": "components.ner.model.layers=1,recipe.joint.epochs=20,recipe.joint.learn_rate=0.002",
        "work": work,
    }
    options = [part for name, value in variables.items() for part in (f"--vars.{name}", value)]

    def run_workflow():
        return subprocess.run(
            [sys.executable, "-m", "weasel", "run", "all", ".", *options], capture_output=True, text=True
        )

    run_workflow.work, run_workflow.first = work, run_workflow()
    assert run_workflow.first.returncode == 0, run_workflow.first.stderr
    return run_workflow


def test_second_run_skips_every_step(weasel):
    assert "no benchmark" in weasel.first.stdout
    summary = json.loads((weasel.work / "metrics/small/summary.json").read_text())
    assert (len(summary["joint"]["sets"]), list(summary["per_language"]["sets"])) == (8, ["zh_sample"])
    assert summary["joint"]["pooled"]["words"]["micro"]["tp"] > 0

    def get_modification_times():
        return {
            path: path.stat().st_mtime_ns
            for path in weasel.work.rglob("*.*")
            if path.is_file() and path.name != ".lock"
        }

    before = get_modification_times()
    assert weasel().stdout.count("Skipped") == 9
    assert get_modification_times() == before


def test_results_contain_only_scores_and_configs(weasel, tmp_path):
    options = ["--work", weasel.work, "--results", tmp_path]
    subprocess.run([sys.executable, "scripts/keep_results.py", "small", *options], check=True)
    paths = sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.*"))
    assert paths == [f"small/{code}/{name}" for code in ("xx", "zh") for name in ("config.cfg", "scores.json")]
    assert read_record(tmp_path / paths[-1]) == read_record(weasel.work / "metrics" / paths[-1])
    assert (tmp_path / paths[-1]).read_bytes().count(b"\n") == 1


def test_wheel_metadata(weasel, tiny_encoder):
    with ZipFile(next((weasel.work / "packages").glob("zh_uner_trf-*.whl"))) as wheel:
        texts = {name.split("/", 1)[1]: wheel.read(name) for name in wheel.namelist()}
    metadata = Metadata.from_email(texts["METADATA"])
    assert metadata.license_expression == "MIT"
    assert {"spacy", "spacy-transformers", "torch"} <= {requirement.name for requirement in metadata.requires_dist}
    assert "uner" not in {requirement.name for requirement in metadata.requires_dist}
    assert "model-labelled" in metadata.description
    assert "| zh_sample |" in metadata.description
    for directory in (tiny_encoder.parent, weasel.work):
        assert not [name for name, content in texts.items() if os.fsencode(directory) in content]


APPLICATION = """
import sys, spacy
pipelines = [spacy.load(name) for name in ("xx_uner_trf", "zh_uner_trf", sys.argv[1])]
pipelines[0].to_disk("saved")
for nlp in [*pipelines, spacy.load("saved")]:
    entities = [(ent.text, ent._.score > 0) for ent in nlp("the night train to Edinburgh leaves").ents]
    print(nlp.lang, nlp.pipe_names, type(nlp.get_pipe("ner")).__module__.split(".")[0], entities)
"""


def test_two_wheels_and_library_load_in_one_process(weasel, tmp_path):
    wheels = (weasel.work / "packages").glob("*.whl")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--target", tmp_path / "site"]
    subprocess.run([*pip, *wheels], check=True)
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site"), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-c", APPLICATION, weasel.work / "training/small/xx/model"]
    assert subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).splitlines() == [
        f"{language} ['ner'] {package} [('Edinburgh', True)]"
        for language, package in [("xx", "xx_uner_trf"), ("zh", "zh_uner_trf"), ("xx", "uner"), ("xx", "xx_uner_trf")]
    ]


WITHOUT_TORCH = """
import sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "spacy_transformers", "onnx", "uner"]))
import importlib.metadata as metadata
get_all_entry_points = metadata.entry_points
def get_wheel_entry_points(**filters):  # as if only the wheel were installed
    excluded = ("uner.", "spacy_transformers")
    return metadata.EntryPoints(p for p in get_all_entry_points(**filters) if not p.value.startswith(excluded))
metadata.entry_points = get_wheel_entry_points
import spacy
print([(ent.text, ent.label_) for ent in spacy.load("xx_uner_lite")("the night train to Edinburgh leaves").ents])
"""


def test_lite_wheel_runs_without_torch_or_telemetry(weasel, tmp_path):
    with ZipFile(next((weasel.work / "packages").glob("xx_uner_lite-*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    metadata = Metadata.from_email(next(tmp_path.glob("site/*/METADATA")).read_bytes())
    assert {requirement.name for requirement in metadata.requires_dist} == {
        "numpy",
        "onnxruntime",
        "safetensors",
        "spacy",
        "tokenizers",
    }
    assert [path.name for path in tmp_path.rglob("*.py") if b"\nimport torch\n" in path.read_bytes()] == []
    (tmp_path / "home").mkdir()
    environment = {"PYTHONPATH": str(tmp_path / "site"), "HOME": str(tmp_path / "home")}
    output = subprocess.check_output([sys.executable, "-c", WITHOUT_TORCH], cwd=tmp_path, env=environment, text=True)
    (expected,) = spacy.load(weasel.work / "training/small/xx/model")("the night train to Edinburgh leaves").ents
    assert output == f"[('Edinburgh', '{expected.label_}')]\n"
    spacy_versions = next(item.specifier for item in metadata.requires_dist if item.name == "spacy")
    assert spacy_versions == json.loads((tmp_path / "site/xx_uner_lite/model/meta.json").read_bytes())["spacy_version"]
    assert not list((tmp_path / "home").iterdir())  # ONNX Runtime's telemetry would keep a device id here


def test_runtime_is_self_contained():
    for file in RUNTIME.rglob("*.py"):
        parent_import = "from " + "." * (len(file.relative_to(RUNTIME).parts) + 1)
        assert not [start for start in ("import uner", "from uner", parent_import) if start in file.read_text()]
