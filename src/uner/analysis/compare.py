"""Scores one or two systems against a gold file, counts their error types, and tests their difference."""

from collections.abc import Sequence
from pathlib import Path

from uner.evaluation.bootstrap import run_permutation_test
from uner.evaluation.error_types import count_span_errors
from uner.evaluation.files import drop_histograms, get_nonspace_offsets, read_aligned, score_sentences
from uner.storage import Record


def compare_systems(gold_path: Path, systems: Sequence[tuple[str, Path]], *, encoding: str = "utf-8") -> Record:
    """`systems` are (name, predictions file) pairs."""
    gold, *predictions = read_aligned(gold_path, *(path for _, path in systems), encoding=encoding)
    gold_spans, *predicted_spans = ([*map(get_nonspace_offsets, sentences)] for sentences in (gold, *predictions))
    reports = [
        {
            "name": name,
            **drop_histograms(score_sentences(gold, sentences)),
            "errors": count_span_errors(zip(gold_spans, spans, strict=True)),
        }
        for (name, _), sentences, spans in zip(systems, predictions, predicted_spans, strict=True)
    ]
    test = run_permutation_test(zip(gold_spans, *predicted_spans, strict=True)) if len(systems) == 2 else None
    return {"systems": reports, "test": test}
