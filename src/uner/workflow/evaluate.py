"""The evaluate step: score each model on its test sets, and write the summary."""

import logging
from functools import cache
from pathlib import Path
from typing import cast

from tqdm import tqdm

from uner import __version__
from uner.data.iob2 import write_iob2
from uner.data.reader import read_annotated
from uner.data.sentence import Sentence
from uner.evaluation.confidence import compute_expected_calibration_error
from uner.evaluation.files import score_sentences
from uner.integrity import load_run_metadata, verify_weights
from uner.pipelines import load_pipeline
from uner.runtime import RUNTIME
from uner.schemas import FetchedFile, ModelScores, SetScores, Summary
from uner.storage import Record, compute_fingerprint, hash_directory, read_record, write_atomically, write_record
from uner.workflow.catalogue import Catalogue
from uner.workflow.jobs import Languages, resolve_languages
from uner.workflow.size import resolve_model_size
from uner.workflow.summary import pool_sets, summarize_scores
from uner.workflow.workspace import MULTILINGUAL, Workspace

TestSets = dict[str, dict[str, FetchedFile]]  # by corpus, then by kind ("labels" or "treebank")
logger = logging.getLogger(__name__)


def evaluate_models(
    catalogue: Catalogue, workspace: Workspace, *, size: str = "auto", languages: Languages = "all"
) -> Summary:
    """Score the multilingual model on every test set, and each of `languages` on its own."""
    size = resolve_model_size(size, workspace)
    fetched = workspace.load_usable_corpora()
    test_sets = find_test_sets(catalogue, workspace)
    models = {}
    for language in (MULTILINGUAL, *resolve_languages(catalogue, workspace.load_conversion_manifest(), languages)):
        selected = {
            name: files
            for name, files in test_sets.items()
            if language in (MULTILINGUAL, catalogue.corpora[name].language)
        }
        models[language] = cast(ModelScores, score_model(workspace, size, language, selected))
    summary: Summary = {
        "size": size,
        **summarize_scores(catalogue, models),
        "not_run": [name for name in catalogue.corpora if name not in fetched],
        "different_from_pin": [
            file["file"]
            for corpus in fetched.values()
            for files in corpus.values()
            for file in files.values()
            if file["pin"] == "different"
        ],
    }
    write_record(workspace.get_metrics_directory(size) / "summary.json", summary)
    logger.info(f"Scores and predictions are in {workspace.get_metrics_directory(size)}.")
    return summary


def find_test_sets(catalogue: Catalogue, workspace: Workspace) -> TestSets:
    """Return each test set's labels, and its treebank if that was fetched."""
    fetched = workspace.load_usable_corpora()
    return {
        name: {kind: files["test"] for kind, files in fetched[name].items() if "test" in files}
        for name in catalogue.corpora
        if "test" in fetched.get(name, {}).get("labels", {})
    }


def score_model(workspace: Workspace, size: str, language: str, test_sets: TestSets) -> Record:
    """Return the model's ModelScores, and compute them first if they are stale."""
    model, path = workspace.get_model_path(size, language), workspace.get_scores_path(size, language)
    run = load_run_metadata(model)
    verify_weights(model)
    fingerprint = compute_fingerprint(
        run["weights"], run["fingerprint"], test_sets, __version__, hash_directory(RUNTIME, "**/*.py")
    )
    scores = read_record(path)
    has_predictions = all(workspace.get_predictions_path(size, language, name).exists() for name in test_sets)
    if has_predictions and (scores.get("fingerprint"), scores.get("run")) == (fingerprint, run):
        logger.info(f"Skipped: the {size} {language} model's scores are up to date.")
    else:
        with write_atomically(path.parent) as directory:
            directory.mkdir()
            results = _score_test_sets(workspace, size, language, test_sets, directory)
            scores = {"fingerprint": fingerprint, "run": run, **results}
            write_record(directory / path.name, scores)
    return scores


def _score_test_sets(
    workspace: Workspace, size: str, language: str, test_sets: TestSets, output_directory: Path
) -> Record:
    from uner.device import describe_hardware
    from uner.evaluation.predict import predict_sentences, score_raw_text  # spaCy takes seconds to import
    from uner.runtime.component import get_recognizer

    nlp = load_pipeline(workspace.get_model_path(size, language))
    sets, outcomes = {}, []
    for name, files in tqdm(test_sets.items(), desc=f"Scoring the {language} model", unit="set"):
        paths = {kind: workspace.verify_asset(file) for kind, file in files.items()}
        gold = _read_cached(paths["labels"], files["labels"]["sha256"])
        predicted = predict_sentences(nlp, gold)
        write_iob2(output_directory / f"{name}.iob2", predicted, annotator=f"model:{language}-{size}")
        raw_report, set_outcomes = score_raw_text(nlp, gold, paths["treebank"]) if "treebank" in paths else (None, [])
        sets[name] = cast(SetScores, {"words": score_sentences(gold, predicted), "raw": raw_report, "data": files})
        outcomes += set_outcomes
    return {
        "hardware": describe_hardware(get_recognizer(nlp)),
        "sets": sets,
        "pooled": pool_sets(sets.values()),
        "calibration_error": compute_expected_calibration_error(outcomes),
    }


@cache
def _read_cached(path: Path, digest: str) -> list[Sentence]:
    """`digest` is part of the cache key."""
    return read_annotated(path)
