"""Subprocesses train and predict on the GPU. This process checks their results on the CPU."""

import json
import shutil
import subprocess
import sys
import time
from importlib.util import find_spec

import pytest
import spacy

from uner.data.reader import read_annotated
from uner.evaluation.files import score_sentences
from uner.evaluation.predict import predict_sentences
from uner.storage import read_record

pytestmark = pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs a GPU")
needs_cupy = pytest.mark.skipif(not find_spec("cupy"), reason="spaCy needs CuPy to select a GPU")

TEXTS = ["we met Angela Merkel in Paris", "", "我住在北京", "we visited Siemens and " * 60] * 3
SETTINGS = (
    "recipe.joint.min_steps=150,recipe.joint.max_steps=150,recipe.joint.learn_rate=0.003,recipe.joint.frozen=0,"
    "components.ner.model.layers=4,components.ner.model.halt_after=1,training.dropout=0.1"
)
CALLING_SCRIPT = """
import json, multiprocessing, pickle, sys, spacy, torch
from concurrent.futures import ThreadPoolExecutor
assert spacy.prefer_gpu()
nlp, texts = spacy.load(sys.argv[1]), json.loads(sys.argv[2])
copy = pickle.loads(pickle.dumps(nlp))
assert all(pipeline.get_pipe("ner").backend.classifier.head.bias.is_cuda for pipeline in (nlp, copy))
multiprocessing.set_start_method("spawn")
threads, processes = ThreadPoolExecutor(4).map(nlp, texts), nlp.pipe(texts, n_process=2, batch_size=4)
for docs in (threads, map(nlp, texts), nlp.pipe(texts), copy.pipe(texts), processes):
    print(json.dumps([[[e.start_char, e.end_char, e.label_] for e in doc.ents] for doc in docs]))
assert torch.backends.cuda.cudnn_sdp_enabled()  # the application's setting is restored
"""
# Runs the CLI without CuPy, and fails if a step synchronizes with the host after its graph is captured.
STRICT_SCRIPT = """
import sys
sys.modules["cupy"] = None
import torch
from uner.cli import main
from uner.training.step import TrainingStep
run_step = TrainingStep.__call__
def run_strictly(self, *arguments, seed):
    torch.cuda.set_sync_debug_mode("error" if getattr(self._run, "_graphs", None) and seed % 10 == 9 else "default")
    run_step(self, *arguments, seed=seed)
    torch.cuda.set_sync_debug_mode("default")
TrainingStep.__call__ = run_strictly
main()
"""


@pytest.fixture
def build_command(tiny_encoder, workspace):
    def build(step, *options, settings=""):
        common = [f"--work={workspace.root}", "--catalogue=corpus/sample/catalogue.toml", "--size=demo", "--langs=none"]
        training = [f"--encoder={tiny_encoder}", f"--set={SETTINGS},{settings}"] if step == "train" else []
        return [sys.executable, "-c", STRICT_SCRIPT, step, *common, *training, *options]

    return build


@needs_cupy
def test_each_calling_method_matches_cpu(pruned_model_directory, gpu_environment):
    command = [sys.executable, "-c", CALLING_SCRIPT, pruned_model_directory, json.dumps(TEXTS)]
    output = subprocess.check_output(command, env=gpu_environment, timeout=240)
    docs = spacy.load(pruned_model_directory).pipe(TEXTS)
    expected = [[[entity.start_char, entity.end_char, entity.label_] for entity in doc.ents] for doc in docs]
    assert [json.loads(line) for line in output.splitlines()] == [expected] * 5


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 0.01), ("bf16", 0.05), ("fp16", 0.05)])
def test_graphed_loss_curve_matches_cpu(precision, tolerance, uner, build_command, workspace, gpu_environment):
    settings = "training.max_steps=20,training.eval_frequency=4,training.dropout=0,training.accumulate_gradient=2"
    settings += ",recipe.joint.pruning_threshold=0,components.ner.model.precision="
    subprocess.run(build_command("train", settings=settings + precision), env=gpu_environment, check=True)
    actual = read_record(workspace.get_run_metadata_path("demo", "xx"))
    shutil.rmtree(workspace.get_training_directory("demo"))
    uner(*build_command("train", settings=settings + "fp32")[3:])
    expected = read_record(workspace.get_run_metadata_path("demo", "xx"))
    assert (actual["hardware"]["device"], actual["hardware"]["precision"]) == ("cuda", precision)
    assert [row["loss"] for row in actual["history"]] == pytest.approx(
        [row["loss"] for row in expected["history"]], rel=tolerance
    )


@pytest.mark.parametrize("resume_device", ["cuda", "cpu"])
def test_resume_after_kill_and_predict_on_cpu(resume_device, build_command, workspace, gpu_environment):
    train = build_command("train", settings="recipe.checkpoint_seconds=0")
    with subprocess.Popen(train, env=gpu_environment) as process:
        while not (workspace.get_training_directory("demo") / "xx/checkpoint.safetensors").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    resume = train if resume_device == "cuda" else [sys.executable, "-m", "uner", *train[3:]]
    output = subprocess.check_output(resume, env=gpu_environment if resume_device == "cuda" else None, text=True)
    assert "Continuing from the checkpoint" in output

    subprocess.run(build_command("evaluate"), env=gpu_environment, check=True)
    scores = read_record(workspace.get_scores_path("demo", "xx"))
    assert (scores["run"]["hardware"]["device"], scores["hardware"]["device"]) == (resume_device, "cuda")
    assert scores["pooled"]["words"]["micro"]["f"] > 0.05  # the encoder is tiny and random

    test_sets = [read_annotated(workspace.get_predictions_path("demo", "xx", name)) for name in scores["sets"]]
    nlp = spacy.load(workspace.get_model_path("demo", "xx"))
    on_gpu = [sentence for sentences in test_sets for sentence in sentences]
    on_cpu = [sentence for sentences in test_sets for sentence in predict_sentences(nlp, sentences)]
    assert score_sentences(on_gpu, on_cpu)["micro"]["f"] > 0.9


def test_distilled_and_monolingual_models(build_command, workspace, gpu_environment):
    subprocess.run(build_command("train"), env=gpu_environment, check=True)
    distil = build_command("train", "--size=small", "--teacher=demo", "--langs=da")
    subprocess.run(distil, env=gpu_environment, check=True)
    for language in ("xx", "da"):
        run = read_record(workspace.get_run_metadata_path("small", language))
        assert run["hardware"]["device"] == "cuda"
        assert max(evaluation["dev_f"] for evaluation in run["history"]) > 0


@needs_cupy
def test_spacy_train(short_spacy_run, tmp_path, gpu_environment):
    options = [f"--{name}={value}" for name, value in short_spacy_run.items()]
    train = [sys.executable, "-m", "spacy", "train", "configs/small.cfg", "--gpu-id=0", "-o", tmp_path, *options]
    subprocess.run(train, env=gpu_environment, check=True)
    assert spacy.load(tmp_path / "model-best").meta["performance"]["ents_f"] > 0
