"""The last step of training: exporting the int8 graph, and validating it on dev."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil, sqrt
from typing import TypedDict

from spacy.language import Language
from spacy.training import Example

from uner.quantization.onnx_export import export_onnx_graph
from uner.runtime.alignment import get_character_spans
from uner.runtime.backend import wrap_backend
from uner.runtime.component import get_recognizer
from uner.runtime.onnx_backend import OnnxBackend
from uner.runtime.onnx_sessions import OnnxSessionPool
from uner.runtime.windows import Window
from uner.training.dataset import BatchDataset
from uner.training.trainer import predict_examples

logger = logging.getLogger(__name__)

MIN_F1_TOLERANCE, MAX_F1_TOLERANCE = 0.003, 0.005
CALIBRATION_PIECE_COUNTS = (24_000, 96_000)  # one attempt with each, on at most an epoch


class Int8Validation(TypedDict):
    float_f: float
    int8_f: float
    allowed_loss: float
    passed: bool


def quantize_and_validate(nlp: Language, dataset: BatchDataset, dev: Sequence[Example]) -> Int8Validation | None:
    """Give the component an int8 graph. If that loses too much dev F1, the pipeline stays in floating point."""
    recognizer = get_recognizer(nlp)
    backend = recognizer.torch_backend
    if not backend.classifier.encoder_modules:
        logger.info("This encoder family has no int8 export, so the model predicts in floating point.")
        return None
    float_examples = predict_examples(nlp, dev)
    float_f = recognizer.score(float_examples)["ents_f"] or 0.0
    entity_count = sum(len(example.reference.ents) for example in dev)
    windows = (item.window for pool in dataset.sampler.iter_pools() for item in dataset.featurize_pool(pool))
    epoch_piece_count = ceil(dataset.sampler.epoch_steps * dataset.sampler.options.batch_pieces)
    for piece_count in CALIBRATION_PIECE_COUNTS:
        graph = export_onnx_graph(backend, list(_take_pieces(windows, min(piece_count, epoch_piece_count))))
        sessions = OnnxSessionPool(graph, backend.embeddings)
        int8_examples = _predict_in_int8(nlp, sessions, dev)
        int8_f = recognizer.score(int8_examples)["ents_f"] or 0.0
        tolerance = min(max(MIN_F1_TOLERANCE, _estimate_f1_tolerance(float_examples, int8_examples)), MAX_F1_TOLERANCE)
        logger.info(f"Dev F1 in int8: {100 * int8_f:.2f}, against {100 * float_f:.2f}, on {entity_count:,} entities.")
        if has_passed := float_f - int8_f <= tolerance:
            break
    backend.sessions = sessions
    if not has_passed and backend.options.precision == "auto":
        nlp.get_pipe_config("ner")["model"]["precision"] = "float"
        backend.options = replace(backend.options, precision="float")
        logger.info(f"That loses more than {100 * tolerance:.2f}, so the model predicts in floating point.")
    return Int8Validation(float_f=float_f, int8_f=int8_f, allowed_loss=tolerance, passed=has_passed)


def _take_pieces(windows: Iterator[Window], piece_count: int) -> Iterator[Window]:
    while piece_count > 0:
        yield (window := next(windows))
        piece_count -= len(window.piece_ids)


def _predict_in_int8(nlp: Language, sessions: OnnxSessionPool, dev: Sequence[Example]) -> list[Example]:
    recognizer, int8 = get_recognizer(nlp), OnnxBackend()
    int8.tokenizer, int8.pruning_threshold = recognizer.backend.tokenizer, recognizer.backend.pruning_threshold
    int8.sessions = sessions
    float_model, recognizer.model = recognizer.model, wrap_backend(int8)
    try:
        return predict_examples(nlp, dev)
    finally:
        recognizer.model = float_model


def _estimate_f1_tolerance(before: Sequence[Example], after: Sequence[Example]) -> float:
    """Two standard errors of the change in F1, if each changed entity were as likely to help as to hurt."""
    changed_count = entity_count = 0
    for old, new in zip(before, after, strict=True):
        changed_count += len({*get_character_spans(old.predicted)} ^ {*get_character_spans(new.predicted)})
        entity_count += len(old.predicted.ents) + len(old.reference.ents)
    return 2 * sqrt(changed_count) / max(entity_count, 1)
