"""The trainer against plain transformers training, and the settings that it honours or refuses."""

import json
import re
from itertools import islice

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only
from transformers import AutoModel, get_linear_schedule_with_warmup

from uner import device
from uner.errors import UnerError
from uner.runtime.alignment import IGNORE_INDEX
from uner.runtime.collation import PADDING
from uner.runtime.windows import INTRA_PIECE_POSITION_COUNT, WHOLE
from uner.storage import read_record
from uner.training.pipeline import build_pipeline
from uner.training.trainer import Trainer
from uner.workflow.config import load_config

STEP_COUNT, WARMUP_STEPS, LEARN_RATE = 30, 6, 0.002


@pytest.fixture
def create_trainer(tiny_encoder, converted_sample, tmp_path):
    def create(overrides, edit_config=lambda config: None):
        model = {"name": str(tiny_encoder), "layers": 2, "frozen": 0.0, "precision": "fp32"}
        settings = {
            **{f"components.ner.model.{name}": value for name, value in model.items()},
            **dict.fromkeys(["paths.train", "paths.dev"], str(converted_sample.docbins)),
            **{"training.max_steps": STEP_COUNT, "training.eval_frequency": 1, "corpora.train.batch_pieces": 512},
            **{"recipe.joint.learn_rate": LEARN_RATE, "training.optimizer.learn_rate.warmup": 0.2},
        }
        edit_config(config := load_config("demo", settings | overrides))
        nlp, corpus, dev = build_pipeline(config)
        sampler, examples = corpus.create_sampler(nlp.get_pipe("ner")), list(dev(nlp))[:2]
        return Trainer(nlp, sampler, examples, checkpoint_path=tmp_path / "checkpoint", fingerprint="")

    return create


def train_with_transformers(encoder_directory, embeddings, batches):
    """One unpacked window at a time, with torch's AdamW and clipping, and transformers' schedule."""
    encoder = AutoModel.from_pretrained(encoder_directory, num_hidden_layers=2, add_pooling_layer=False)
    table = encoder.get_input_embeddings().weight.requires_grad_(False)
    table.copy_(torch.from_numpy(embeddings["codes"] * embeddings["scales"]))
    head = torch.nn.Linear(encoder.config.hidden_size, INTRA_PIECE_POSITION_COUNT * 7)
    groups = [
        {"params": [weight], "lr": LEARN_RATE * factor, "weight_decay": 0.01 * (weight.dim() > 1)}
        for module, factor in ((encoder, 1), (head, 10))
        for weight in module.parameters()
    ]
    for weight in head.parameters():
        torch.nn.init.zeros_(weight)
    optimizer = torch.optim.AdamW(groups)
    schedule = get_linear_schedule_with_warmup(optimizer, WARMUP_STEPS, STEP_COUNT + 1)
    for batch in batches:
        schedule.step()
        losses = []
        for inputs, tag_ids, *_ in batch.micro_batches:
            is_token, sequence_ids = tag_ids != IGNORE_INDEX, inputs.sequence_ids.ravel()
            windows = [inputs.input_ids.ravel()[sequence_ids == index] for index in range(sequence_ids.max() + 1)]
            states = torch.cat([encoder(torch.tensor(ids)[None]).last_hidden_state[0] for ids in windows])
            piece_indices = (np.cumsum(sequence_ids != PADDING) - 1)[inputs.token_piece_indices[is_token]]
            scores = head(states[piece_indices]).unflatten(1, (INTRA_PIECE_POSITION_COUNT, -1))
            positions = torch.tensor(inputs.intra_piece_positions[is_token])
            logits = scores[:, WHOLE] + scores[range(len(scores)), positions] * (positions != WHOLE)[:, None]
            losses.append(torch.nn.functional.cross_entropy(logits, torch.tensor(tag_ids[is_token]), reduction="none"))
        (loss := torch.cat(losses).mean()).backward()
        torch.nn.utils.clip_grad_norm_([*encoder.parameters(), *head.parameters()], 1.0)
        optimizer.step()
        optimizer.zero_grad()
        yield loss.item()


@pytest.mark.filterwarnings("ignore:Detected call of `lr_scheduler.step")
@pytest.mark.parametrize("accumulate_gradient", [1, 3])
def test_loss_curve_equals_plain_transformers_training(create_trainer, tiny_encoder, accumulate_gradient):
    trainer = create_trainer({"training.accumulate_gradient": accumulate_gradient})
    batches = list(islice(trainer.dataset.iter_batches(), STEP_COUNT))
    assert len(batches[0].micro_batches) == accumulate_gradient
    expected = list(train_with_transformers(tiny_encoder, trainer.backend.embeddings, batches))
    trainer.train(evaluate_initial_weights=False)
    assert [evaluation["loss"] for evaluation in trainer.state.history] == pytest.approx(expected, rel=1e-3)
    assert np.mean(expected[-5:]) < 0.6 * expected[0]


class OperatorRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.calls.append((str(operator), tree_map_only(torch.Tensor, lambda tensor: tensor.shape, (args, kwargs))))
        return operator(*args, **(kwargs or {}))


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_gpu_step_is_a_static_sequence_of_operators(create_trainer, monkeypatch, precision):
    """A CUDA graph replays the same operators, shapes and scalar arguments, and cannot read a value on the host."""
    model = {"layers": 5, "halt_after": 1, "drop_after": 2, "precision": precision}
    trainer = create_trainer({f"components.ner.model.{name}": value for name, value in model.items()})
    trainer.dataset.has_fixed_shape, step, traces = True, trainer.step, []
    monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)  # selects the code path of a GPU

    def record_step(tensors):
        with OperatorRecorder() as recorder:
            step._update_weights(tensors)
        traces.append([call for call in recorder.calls if "profiler" not in call[0]])

    step._run = record_step
    for seed, batch in enumerate(islice(trainer.dataset.iter_batches(), 3)):
        step(batch, trainer.settings.optimizer, seed=seed)
        trainer.settings.optimizer.step_schedules()
    assert traces[1] == traces[2]
    assert [name for name, _ in traces[1] if re.search("nonzero|local_scalar|masked_select|lift_fresh", name)] == []


def test_patience_stops_training(create_trainer):
    trainer = create_trainer({"training.patience": 4, "recipe.joint.learn_rate": 0})
    trainer.train(evaluate_initial_weights=False)
    assert (trainer.state.best["step"], trainer.state.step) == (1, 5)


def test_spacy_logger_receives_loss_and_scores(create_trainer, tmp_path):
    logger = {"@loggers": "spacy.ConsoleLogger.v3", "output_file": str(tmp_path / "log.jsonl")}
    trainer = create_trainer({"training.max_steps": 3}, lambda config: config["training"].update(logger=logger))
    trainer.train(evaluate_initial_weights=False)
    records = map(json.loads, (tmp_path / "log.jsonl").read_text().splitlines())
    assert [(record["step"], record["losses"]["ner"], record["score"]) for record in records] == [
        pytest.approx((evaluation["step"], evaluation["loss"], evaluation["dev_f"]))
        for evaluation in trainer.state.history
    ]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("training.optimizer.use_averages", True),
        ("training.max_epochs", 3),
        ("training.accumulate_gradient", 0),
        ("components.ner.window", 600),
        ("components.ner.overlap", 200),
        ("recipe.spacy_train_steps", 5),
    ],
)
def test_unsupported_setting_is_refused(create_trainer, key, value):
    with pytest.raises(UnerError, match=key.rpartition(".")[2]):
        create_trainer({key: value})


def test_max_steps_limits_the_recipe(uner, tiny_encoder, tmp_path):
    settings = "--set=training.max_steps=3,components.ner.model.layers=1"
    corpus = "corpus/sample/da_sample-ud-train.iob2"
    uner("train", corpus, "-o", tmp_path / "model", "--size=demo", "--encoder", tiny_encoder, settings)
    assert read_record(tmp_path / "model/run.json")["steps"] == 3


def test_gpu_without_kernels_falls_back_to_cpu(monkeypatch, caplog):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nmore")

    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.ones", fail)
    monkeypatch.setattr(device.logger, "handlers", [caplog.handler])
    assert device.select_device.__wrapped__().type == "cpu"
    assert "cannot compute on this GPU (CUDA error: no kernel image is available)" in caplog.text


@pytest.mark.parametrize(("visible_devices", "is_reported"), [("0", True), ("-1", False), ("", False)])
def test_unusable_driver_is_reported_unless_gpus_are_hidden(monkeypatch, caplog, visible_devices, is_reported):
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible_devices)
    monkeypatch.setattr(device.logger, "handlers", [caplog.handler])
    assert device.select_device.__wrapped__().type == "cpu"
    assert ("NVIDIA driver" in caplog.text) == is_reported
