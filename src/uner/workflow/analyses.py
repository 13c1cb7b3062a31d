"""The analysis steps of the `paper` workflow. Each runs on the fetched corpora and saves its result for the report."""

import logging
from pathlib import Path

from uner.analysis.agreement import AnnotationPair
from uner.analysis.compare import compare_systems
from uner.analysis.parallel import compute_parallel_agreement
from uner.analysis.propn import add_published_overlap, compute_propn_overlap
from uner.analysis.stats import compute_corpus_stats
from uner.storage import Record, read_record, write_result
from uner.workflow.workspace import MULTILINGUAL, Workspace, get_single_corpus_model_name

AGREEMENT_CORPORA = ("zh_gsd", "zh_gsdsimp")  # one text in two scripts; the second annotators' files are not public

logger = logging.getLogger(__name__)


def run_stats(workspace: Workspace) -> Record:
    stats = compute_corpus_stats(workspace.get_corpus_files("labels"))
    return write_result(workspace.get_analysis_path("stats"), stats)


def run_agreement(workspace: Workspace) -> Record:
    labels = workspace.get_corpus_files("labels")
    first, second = (labels.get(name, {}) for name in AGREEMENT_CORPORA)
    agreements = {
        split: AnnotationPair(first[split], second[split], by_position=True).compute_agreement()
        for split in first
        if split in second
    }
    return write_result(workspace.get_analysis_path("agree"), agreements)


def run_propn_overlap(workspace: Workspace) -> Record:
    labels = workspace.get_corpus_files("labels")
    overlaps = {
        f"{name} {split}": add_published_overlap(compute_propn_overlap(path, treebank), path)
        for name, treebanks in workspace.get_corpus_files("treebank").items()
        for split, treebank in treebanks.items()
        if (path := labels[name].get(split))
    }
    return write_result(workspace.get_analysis_path("propn"), overlaps)


def run_parallel_agreement(workspace: Workspace) -> Record:
    labels = workspace.get_corpus_files("labels")
    corpora: dict[str, tuple[Path, Path | None]] = {
        name: (labels[name]["test"], treebanks["test"])
        for name, treebanks in workspace.get_corpus_files("treebank").items()
        if name.endswith("_pud") and "test" in treebanks
    }
    result = {}
    if len(corpora) > 1:
        by_position = compute_parallel_agreement(corpora, by_position=True)["with_the_others"]
        result = {**compute_parallel_agreement(corpora), "with_the_others_by_position": by_position}
    return write_result(workspace.get_analysis_path("pud"), result)


def run_comparisons(workspace: Workspace, size: str) -> Record:
    """On each test set, compare the multilingual model with the model trained on that corpus only, if there is one."""
    multilingual_scores = workspace.load_current_scores(size, MULTILINGUAL)
    comparisons = {}
    for corpus, test_set in multilingual_scores["sets"].items():
        predictions, trained_on = [], []
        for name, model in get_compared_models(corpus).items():
            scores = load_scores_unless_stale(workspace, size, model)
            if corpus in scores.get("sets", {}):
                predictions.append((name, workspace.get_predictions_path(size, model, corpus)))
                trained_on.append(list(scores["run"]["train"]))
            elif workspace.get_scores_path(size, model).exists():
                logger.warning(f"{model} is omitted: its scores are stale. Run the `transfer` step.")
        comparisons[corpus] = compare_systems(workspace.verify_asset(test_set["data"]["labels"]), predictions)
        for system, corpora in zip(comparisons[corpus]["systems"], trained_on, strict=True):
            system["trained_on"] = corpora
    return write_result(workspace.get_metrics_directory(size) / "compare.json", comparisons)


def get_compared_models(corpus: str) -> dict[str, str]:
    """Map the system names in compare.json to model names."""
    return {"joint": MULTILINGUAL, "alone": get_single_corpus_model_name(corpus)}


def load_scores_unless_stale(workspace: Workspace, size: str, model: str) -> Record:
    """Return scores.json, or {} if it is missing or another run has replaced the model. A deleted model's are kept."""
    scores = read_record(workspace.get_scores_path(size, model))
    run = read_record(workspace.get_run_metadata_path(size, model))
    return {} if run and scores.get("run") != run else scores
