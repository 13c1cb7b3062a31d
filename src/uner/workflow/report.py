"""The report step: collects a workspace's results, omitting those of a model that has since been retrained."""

import logging
from collections.abc import Callable
from pathlib import Path

from uner.errors import UnerError
from uner.evaluation.files import read_aligned
from uner.reporting.report import render_report
from uner.reporting.span_errors import collect_span_errors
from uner.storage import Record, read_record, read_result, write_atomically
from uner.workflow.analyses import get_compared_models, load_scores_unless_stale
from uner.workflow.size import resolve_model_size
from uner.workflow.transfer import extract_f1_scores, get_row_model_name
from uner.workflow.workspace import MULTILINGUAL, Workspace

ScoreLoader = Callable[[str], Record]  # model name -> its scores.json, or {} if that is stale

logger = logging.getLogger(__name__)


def resolve_report_size(size: str, workspace: Workspace) -> str:
    """Like `resolve_model_size`, but if "auto" has no model and exactly one size has a summary, return that size."""
    resolved = resolve_model_size(size, workspace)
    scored = [path.parent.name for path in workspace.get_metrics_directory("").glob("*/summary.json")]
    is_untrained = not workspace.get_training_directory(resolved).exists()
    return scored[0] if size == "auto" and is_untrained and len(scored) == 1 else resolved


def write_report(workspace: Workspace, size: str, output: Path, *, figures_directory: Path | None = None) -> None:
    """Write the HTML page to `output`, and each figure as SVG to `figures_directory` if it is given."""

    def load_scores(model: str) -> Record:
        return load_scores_unless_stale(workspace, size, model)

    metrics_directory = workspace.get_metrics_directory(size)
    analyses = ("stats", "agree", "propn", "pud", "annotate")
    results = {name: read_result(workspace.get_analysis_path(name)) for name in analyses}
    warnings = []
    for name, step, read, verify in (
        ("summary", "evaluate", read_record, _verify_summary),
        ("transfer", "transfer", read_record, _verify_transfer),
        ("compare", "compare", read_result, _verify_comparisons),
    ):
        stored = read(metrics_directory / f"{name}.json")
        results[name] = stored and verify(stored, load_scores)
        if stored and not results[name]:
            warnings.append(f"{name}.json is omitted: a model was retrained or rescored. Run the `{step}` step again.")
            logger.warning(warnings[-1])
    if not any(results.values()):
        hint = "Run `weasel run all` or `weasel run paper` first."
        raise UnerError(f"There are no current results in {metrics_directory.parent}. {hint}")
    scores = load_scores(MULTILINGUAL)
    errors = [
        {"set": name, **error}
        for name, test_set in scores.get("sets", {}).items()
        for error in collect_span_errors(
            *read_aligned(
                workspace.verify_asset(test_set["data"]["labels"]),
                workspace.get_predictions_path(size, MULTILINGUAL, name),
            )
        )
    ]
    page, figures = render_report(results, size=size, scores=scores, errors=errors, warnings=warnings)
    figure_files = {figures_directory / f"{name}.svg": svg for name, svg in figures.items() if figures_directory}
    for path, content in {output: page.encode(), **figure_files}.items():
        with write_atomically(path) as partial:
            partial.write_bytes(content)


# Each function returns its result with "trained_on", which older files lack, or {} if any score in it is stale.


def _verify_summary(summary: Record, load_scores: ScoreLoader) -> Record:
    trained_on = {}
    for language in summary["calibration_error"]:
        scores, stored_sets = load_scores(language), summary["joint" if language == MULTILINGUAL else "per_language"]
        if not scores or not scores["sets"].items() <= stored_sets["sets"].items():
            return {}
        trained_on[language] = list(scores["run"]["train"])
    return {**summary, "trained_on": trained_on}


def _verify_transfer(matrix: Record, load_scores: ScoreLoader) -> Record:
    trained_on = {}
    for row, stored in matrix["scores"].items():
        scores = load_scores(get_row_model_name(row))
        if not scores or extract_f1_scores(scores) != stored:
            return {}
        trained_on[row] = list(scores["run"]["train"])
    return {**matrix, "trained_on": trained_on}


def _verify_comparisons(comparisons: Record, load_scores: ScoreLoader) -> Record:
    for corpus, comparison in comparisons.items():
        for system in comparison["systems"]:
            scores = load_scores(get_compared_models(corpus)[system["name"]])
            if corpus not in scores.get("sets", {}) or scores["sets"][corpus]["words"]["per_tag"] != system["per_tag"]:
                return {}
            system["trained_on"] = list(scores["run"]["train"])
    return comparisons
