"""Scoring any system on a user's files."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import cast

from uner.data.iob2 import write_iob2
from uner.data.reader import read_annotated
from uner.data.sentence import count_labels
from uner.evaluation.files import drop_histograms, score_sentences
from uner.evaluation.systems import System
from uner.schemas import ScoreReport
from uner.storage import StrPath, build_output_paths


def evaluate_files(
    model: StrPath,
    files: Sequence[StrPath],
    *,
    label_map: Mapping[str, str] | None = None,
    output_directory: StrPath | None = None,
    encoding: str = "utf-8",
) -> dict[str, ScoreReport]:
    """Score `model` on each file's gold tokens. Predictions are written to `output_directory` as IOB2."""
    paths = [*map(Path, files)]
    targets = build_output_paths(paths, Path(output_directory), ".iob2") if output_directory else {}
    gold = {file: read_annotated(file, encoding=encoding) for file in paths}
    system = System(str(model), count_labels(chain.from_iterable(gold.values())), label_map)
    reports = {}
    for file, sentences in gold.items():
        predicted = system.predict_sentences(sentences)
        reports[str(file)] = cast(ScoreReport, drop_histograms(score_sentences(sentences, predicted)))
        if system.trained_on:
            reports[str(file)]["trained_on"] = system.trained_on
        if targets:
            write_iob2(targets[file], predicted, annotator=system.annotator)
    return reports
