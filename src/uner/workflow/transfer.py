"""The transfer matrix: one model per training corpus and the multilingual model, each scored on every test set."""

from confection import Config

from uner.analysis.published import load_published_figures
from uner.errors import UnerError
from uner.storage import Record, read_record, write_record
from uner.workflow.catalogue import Catalogue
from uner.workflow.evaluate import evaluate_models, find_test_sets, score_model
from uner.workflow.jobs import plan_jobs, plan_single_corpus_jobs, resolve_languages
from uner.workflow.train import run_jobs
from uner.workflow.workspace import MULTILINGUAL, Workspace, get_single_corpus_model_name


def run_transfer(
    catalogue: Catalogue, workspace: Workspace, config: Config, *, size: str, overwrite: bool = False
) -> Record:
    """The multilingual model is trained only if none of this size exists, and `overwrite` never replaces it."""
    converted = read_record(workspace.conversion_manifest_path, producing_step="convert")
    model = config["components"]["ner"]["model"]
    multilingual_run = read_record(workspace.get_run_metadata_path(size, MULTILINGUAL))
    if multilingual_run and any(multilingual_run["encoder"][key] != model[key] for key in ("name", "layers")):
        raise UnerError(
            f"The {size} multilingual model has another encoder, so its row would not be comparable. "
            "Pass the `encoder` and `layers` that it was trained with, or another `work` directory."
        )
    jobs = plan_single_corpus_jobs(catalogue, converted)
    test_sets = find_test_sets(catalogue, workspace)
    without_treebanks = {name: {"labels": files["labels"]} for name, files in test_sets.items()}
    rows = {}
    for job in jobs:
        run_jobs([job], catalogue, workspace, config, size=size, overwrite=overwrite)
        rows[job.train[0].name] = score_model(workspace, size, job.name, without_treebanks)
    if not multilingual_run:
        multilingual_jobs = plan_jobs(catalogue, converted, languages="none", noncommercial=False)
        run_jobs(multilingual_jobs, catalogue, workspace, config, size=size, overwrite=overwrite)
    rows["all"] = score_model(workspace, size, MULTILINGUAL, test_sets)
    languages = resolve_languages(catalogue, converted, "all")
    evaluate_models(
        catalogue,
        workspace,
        size=size,
        languages=[language for language in languages if workspace.get_scores_path(size, language).exists()],
    )
    matrix = {
        "size": size,
        "steps": {row: scores["run"]["steps"] for row, scores in rows.items()},
        "scores": {row: extract_f1_scores(scores) for row, scores in rows.items()},
        "trained_on": {row: list(scores["run"]["train"]) for row, scores in rows.items()},
        "published": {name: load_published_figures(name).get("transfer", {}) for name in test_sets},
    }
    write_record(workspace.get_metrics_directory(size) / "transfer.json", matrix)
    return matrix


def get_row_model_name(row: str) -> str:
    return MULTILINGUAL if row == "all" else get_single_corpus_model_name(row)


def extract_f1_scores(scores: Record) -> Record:
    """Return one row of the matrix from a model's scores.json."""
    return {name: _extract_set_scores(test_set["words"]) for name, test_set in scores["sets"].items()}


def _extract_set_scores(report: Record) -> Record:
    scores = {"micro": report["micro"], **report["per_tag"]}
    return {name: {"f": counts["f"], "interval": report["intervals"].get(name)} for name, counts in scores.items()}
