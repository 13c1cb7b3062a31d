"""Training throughput of uner and of the baseline, with the same encoder and corpora.

uner's time includes its input pipeline. The baseline's Examples are built beforehand.
"""

import gc
import time
from collections.abc import Callable
from itertools import batched
from math import ceil
from pathlib import Path
from random import Random
from typing import Any

import torch
from thinc.api import Adam

from baseline import BATCH_SIZES, create_baseline_pipeline, list_training_files, read_training_sentences, require_device
from uner.device import configure_malloc
from uner.runtime.component import get_recognizer
from uner.training.corpus import make_example
from uner.training.dataset import BatchDataset, count_loader_workers
from uner.training.pipeline import build_pipeline
from uner.training.recipe import apply_recipe, resolve_recipe
from uner.training.step import TrainingStep
from uner.workflow.config import load_config
from uner.workflow.workspace import MULTILINGUAL, Workspace

DOCBIN_DIRECTORY = Workspace().docbins
ALL_LAYERS = {"components.ner.model.frozen": 0.0}


def measure_throughput(run_step: Callable[[], int], *, warmup_steps: int, step_count: int) -> float:
    """Return words a second. `run_step` trains on one batch, and returns its word count."""
    synchronize = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    for _ in range(warmup_steps):
        run_step()
    synchronize()
    start_time = time.perf_counter()
    word_count = sum(run_step() for _ in range(step_count))
    synchronize()
    return word_count / (time.perf_counter() - start_time)


def measure_uner(
    size: str,
    overrides: dict[str, Any],
    parent: Path | None = None,
    *,
    warmup_steps: int,
    step_count: int,
    is_compiled: bool,
) -> float:
    paths = list_training_files(DOCBIN_DIRECTORY)
    config = load_config(size, {"paths.train": paths, **overrides})
    scale = load_config(size, {})["corpora"]["train"]["batch_pieces"] / config["corpora"]["train"]["batch_pieces"]
    config = apply_recipe(config, resolve_recipe(config, "joint", MULTILINGUAL), paths)
    nlp, corpus, _ = build_pipeline(config, parent=parent)
    recognizer, optimizer = get_recognizer(nlp), Adam(config["recipe"]["joint"]["learn_rate"] / 2)
    step = TrainingStep(recognizer.torch_backend, dropout=config["training"]["dropout"], is_compiled=is_compiled)
    dataset = BatchDataset(corpus.create_sampler(recognizer), is_packed=True, has_fixed_shape=step.uses_cuda_graphs)
    batches = enumerate(dataset.iter_batches(worker_count=count_loader_workers(recognizer.torch_backend.device)))

    def run_step() -> int:
        index, batch = next(batches)
        step(batch, optimizer, seed=index)
        return batch.word_count

    return measure_throughput(
        run_step, warmup_steps=max(int(scale * warmup_steps), 3), step_count=ceil(scale * step_count)
    )


def measure_baseline(size: str, device: str, *, step_count: int) -> dict[int, float]:
    """Return the throughput for each batch size."""
    encoder = load_config(size, {})["components"]["ner"]["model"]
    nlp = create_baseline_pipeline(encoder["name"], layer_count=encoder["layers"], device=device)
    sentences = sorted(read_training_sentences(DOCBIN_DIRECTORY), key=lambda sentence: len(sentence.words))
    examples = [make_example(nlp, [sentence], is_raw_text=False) for sentence in sentences[::200]]
    optimizer = nlp.initialize(lambda: examples, sgd=Adam(2e-5))

    def measure_batch_size(batch_size: int) -> float:
        batches = list(batched(sentences, batch_size, strict=False))
        # Evenly spaced over the sentence lengths, so that a few steps represent an epoch.
        batches = [batches[int((index + 0.5) * len(batches) / step_count)] for index in range(step_count)]
        Random(0).shuffle(batches)
        steps = [[make_example(nlp, [sentence], is_raw_text=False) for sentence in batch] for batch in batches]
        warmup_steps = steps if device != "cpu" else steps[:1]  # a GPU selects kernels for each new shape
        remaining = iter([*warmup_steps, *steps])

        def run_step() -> int:
            nlp.update(batch := next(remaining), sgd=optimizer, drop=0.1)
            return sum(len(example.reference) for example in batch)

        return measure_throughput(run_step, warmup_steps=len(warmup_steps), step_count=step_count)

    return {batch_size: measure_batch_size(batch_size) for batch_size in BATCH_SIZES[device]}


def benchmark_training(
    size: str = "base",
    device: str = "cpu",
    steps: int = 30,
    warmup: int = 3,
    batch_pieces: int = 0,
    compile: bool = False,
    model: Path | None = None,
) -> None:
    """Time STEPS steps of SIZE after WARMUP steps: the default recipe, all layers, and the baseline.

    BATCH_PIECES adds a row for all layers at that batch size, over as many pieces.
    COMPILE uses torch.compile on a GPU, which training itself does not.
    MODEL is a model directory with pruning gates, which supplies the weights and adds a row.
    """
    configure_malloc()  # process-wide, so the baseline gains too
    variants: dict[str, dict[str, Any]] = {"default recipe": {}}
    if load_config(size, {})["components"]["ner"]["model"]["frozen"]:
        variants["all layers"] = ALL_LAYERS
    if batch_pieces:
        variants[f"all layers, {batch_pieces:,} pieces"] = ALL_LAYERS | {"corpora.train.batch_pieces": batch_pieces}
    if model:
        variants["trained gates"] = {"components.ner.model.halt_after": 1}  # retains the gates of `model`
    print("| System | Words a second | Peak GPU memory |\n|---|---|---|")
    for name, overrides in variants.items():
        throughput = measure_uner(size, overrides, model, warmup_steps=warmup, step_count=steps, is_compiled=compile)
        print(f"| uner, {name} | {throughput:,.0f} | {_release_gpu_memory()} |", flush=True)
    require_device(device)
    for batch_size, throughput in measure_baseline(size, device, step_count=6).items():
        print(f"| spacy-transformers, {batch_size:,} sentences | {throughput:,.0f} | - |", flush=True)


def _release_gpu_memory() -> str:
    """Return the peak since the previous call."""
    if not torch.cuda.is_available():
        return "-"
    peak = torch.cuda.max_memory_reserved()
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    return f"{peak / 1e9:.1f} GB"
