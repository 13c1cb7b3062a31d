import os
import resource
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import spacy
from spacy.cli.train import train as spacy_train

from uner.quantization.onnx_export import _EncoderGraph
from uner.storage import read_record
from uner.training import trainer
from uner.workflow.workspace import Workspace

SHORT = "recipe.joint.max_steps=12,recipe.language.max_steps=2,training.eval_frequency=5,recipe.checkpoint_seconds=0"
MODEL = "components.ner.model.layers=4,components.ner.model.halt_after=1"


@pytest.fixture
def arguments(tiny_encoder):
    def build_arguments(workspace, *, langs="none", extra_settings=""):
        settings = f"{SHORT},{MODEL},training.dropout=0.1,recipe.joint.learn_rate=0.003,{extra_settings}"
        options = {"size": "demo", "langs": langs, "encoder": tiny_encoder, "set": settings, "work": workspace.root}
        return [
            "train",
            "--catalogue=corpus/sample/catalogue.toml",
            "--overwrite=true",
            *(f"--{k}={v}" for k, v in options.items()),
        ]

    return build_arguments


def load_run(workspace, language="xx"):
    return read_record(workspace.get_run_metadata_path("demo", language))


def test_resume_after_kill_during_save_is_exact(uner, arguments, workspace, tmp_path):
    uninterrupted = Workspace(shutil.copytree(workspace.root, tmp_path / "uninterrupted"))
    uner(*arguments(uninterrupted))
    directory = workspace.get_training_directory("demo") / "xx"
    with subprocess.Popen([sys.executable, "-m", "uner", *arguments(workspace)]) as process:
        while True:
            assert process.poll() is None
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
            if (directory / "checkpoint.safetensors").exists() and (
                directory / ".checkpoint.safetensors.partial"
            ).exists():
                process.kill()
                break
            process.send_signal(signal.SIGCONT)
            time.sleep(0.002)
    assert "Continuing from the checkpoint" in uner(*arguments(workspace))
    for key in ("weights", "history", "words", "steps"):
        assert load_run(workspace)[key] == load_run(uninterrupted)[key]
    assert [path.name for path in directory.iterdir()] == ["model"]


def test_full_disk_retains_checkpoint_and_model(uner, arguments, workspace, monkeypatch):
    uner(*arguments(workspace))
    old, limits, save = load_run(workspace), resource.getrlimit(resource.RLIMIT_FSIZE), trainer.save_checkpoint

    def save_until_full(path, state, **tensors):
        try:
            if state.step == 8:
                resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
            save(path, state, **tensors)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with (
        monkeypatch.context() as patch,
        pytest.raises(SystemExit, match=r"Could not write .*checkpoint.*Free some space"),
    ):
        patch.setattr(trainer, "save_checkpoint", save_until_full)
        uner(*arguments(workspace, extra_settings="system.seed=1"))
    assert load_run(workspace) == old
    assert "checkpoint at step 7" in uner(*arguments(workspace, extra_settings="system.seed=1"))
    assert load_run(workspace)["weights"] != old["weights"]


def test_monolingual_model_retains_initial_weights_unless_improved(uner, arguments, workspace):
    assert "Keeping the starting weights" in uner(
        *arguments(workspace, langs="da", extra_settings="recipe.language.learn_rate=0.0")
    )
    multilingual, danish = (workspace.get_model_path("demo", code) / "ner/encoder.safetensors" for code in ("xx", "da"))
    assert multilingual.read_bytes() == danish.read_bytes()
    assert list(load_run(workspace, "da")["dev"]) == ["da_sample"]
    assert spacy.load(workspace.get_model_path("demo", "da")).lang == "da"


def test_min_entities_extends_max_steps(uner, arguments, workspace):
    uner(*arguments(workspace, extra_settings="recipe.joint.max_steps=1,recipe.joint.min_entities=1"))
    assert load_run(workspace)["steps"] == 1
    uner(*arguments(workspace, extra_settings="recipe.joint.max_steps=1,recipe.joint.min_entities=50"))
    assert load_run(workspace)["steps"] > 2


def test_failed_int8_graph_is_neither_used_nor_packaged(uner, arguments, workspace, monkeypatch):
    add_head = _EncoderGraph.add_head

    def add_head_that_predicts_nothing(graph, states, head):
        return graph.add("Mul", add_head(graph, states, head), np.float32(0))

    monkeypatch.setattr(_EncoderGraph, "add_head", add_head_that_predicts_nothing)
    assert "predicts in floating point" in uner(
        *arguments(workspace, extra_settings="recipe.joint.max_steps=100,recipe.checkpoint_seconds=99")
    )
    model = workspace.get_model_path("demo", "xx")
    assert not spacy.load(model).get_pipe("ner").backend.uses_int8
    with pytest.raises(SystemExit, match=r"dev F1 of .* falls from"):
        uner("package", model, "--name=poor", "--lite", "--work", workspace.root)


def test_int8_tolerance_is_capped_and_calibration_is_retried(uner, arguments, workspace, monkeypatch):
    dev_scores = iter([0.8, 0.8, 0.8, 0.8, 0.79, 0.796])  # three evaluations, floating point, and two int8 graphs
    monkeypatch.setattr(
        "uner.runtime.component.TransformerEntityRecognizer.score", lambda *_: {"ents_f": next(dev_scores)}
    )
    monkeypatch.setattr("uner.training.quantization._estimate_f1_tolerance", lambda *_: 0.02)
    uner(*arguments(workspace))
    assert load_run(workspace)["int8"] == {"float_f": 0.8, "int8_f": 0.796, "allowed_loss": 0.005, "passed": True}


@pytest.mark.parametrize(
    "setting", ["recipe.joint.epoch=1", "recipes.joint.epochs=1", "recipe.joint.epochs=many", "recipe.joint=1"]
)
def test_invalid_setting_is_refused(uner, arguments, workspace, setting):
    with pytest.raises(SystemExit, match=setting.partition("=")[0]):
        uner(*arguments(workspace, extra_settings=setting))


def test_spacy_train_accepts_the_config(short_spacy_run, tmp_path):
    spacy_train("configs/small.cfg", tmp_path / "out", overrides=short_spacy_run)
    nlp = spacy.load(tmp_path / "out/model-best")
    assert nlp.get_pipe("ner").labels == ("LOC", "ORG", "PER")
    assert nlp.meta["performance"]["ents_f"] > 0
    assert "Edinburgh" not in (tmp_path / "out/model-best/vocab/strings.json").read_text(encoding="utf-8")
    assert nlp.resume_training().learn_rate == 1e-5
