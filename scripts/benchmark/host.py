"""Host work on one core with a model that computes nothing. It bounds the throughput that a GPU can reach."""

import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any
from unittest.mock import patch

import spacy

from baseline import list_training_files
from texts import load_workloads
from training import measure_throughput
from uner.runtime.component import get_recognizer
from uner.runtime.torch_backend.hardware import copy_to_device
from uner.training.dataset import BatchDataset
from uner.training.pipeline import build_pipeline
from uner.workflow.config import load_config
from uner.workflow.workspace import MULTILINGUAL, Workspace


def benchmark_host(size: str = "base", steps: int = 600, words: int = 50_000) -> None:
    """Time the training input pipeline, and inference with recorded logits. Run it with OMP_NUM_THREADS=1."""
    workspace = Workspace()
    nlp, corpus, _ = build_pipeline(load_config(size, {"paths.train": list_training_files(workspace.docbins)}))
    recognizer = get_recognizer(nlp)
    batches = BatchDataset(corpus.create_sampler(recognizer), is_packed=True).iter_batches()

    def load_batch() -> int:
        for inputs, tag_ids, piece_labels, _ in (batch := next(batches)).micro_batches:
            copy_to_device([*inputs, tag_ids, piece_labels], recognizer.torch_backend.device)
        return batch.word_count

    print(f"Training: {measure_throughput(load_batch, warmup_steps=1, step_count=steps):,.0f} words a second")

    nlp = spacy.load(workspace.get_model_path(size, MULTILINGUAL))
    backend = get_recognizer(nlp).backend
    for name, workload in islice(load_workloads(workspace, word_count=words).items(), 2):
        texts = [sentence.text for sentence, _ in workload]
        recorded: list[Any] = []
        with patch.object(backend, "predict_logits", partial(_record_logits, backend.predict_logits, recorded)):
            list(nlp.pipe(texts))
        with patch.object(backend, "predict_logits", side_effect=recorded):
            start_time = time.perf_counter()
            list(nlp.pipe(texts))
            microseconds = 1e6 * (time.perf_counter() - start_time) / sum(count for _, count in workload)
        print(f"Inference on {name}: {microseconds:.1f} microseconds a word")


def _record_logits(predict_logits: Callable[[Any], Any], recorded: list[Any], windows: Any) -> Any:
    recorded.append(predict_logits(windows))
    return recorded[-1]
