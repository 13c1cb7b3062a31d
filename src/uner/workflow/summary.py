"""Aggregation of the multilingual and monolingual models' scores, with the published ones."""

from collections.abc import Collection, Mapping
from statistics import fmean
from typing import Any, Literal, cast

from uner.evaluation.bootstrap import MICRO, compute_mean_interval, pool_reports
from uner.schemas import AggregateScores, MacroAverageScores, ModelScores, ScoreReport, SetScores, SystemScores
from uner.workflow.catalogue import Catalogue, MacroAverage
from uner.workflow.workspace import MULTILINGUAL

INPUT_TYPES: tuple[Literal["words", "raw"], ...] = ("words", "raw")  # gold tokens, and raw text


def summarize_scores(catalogue: Catalogue, models: Mapping[str, ModelScores]) -> AggregateScores:
    """`models` is keyed by language, and includes the multilingual model."""
    multilingual_sets = models[MULTILINGUAL]["sets"]
    monolingual_sets = {
        name: scores
        for language, model in models.items()
        if language != MULTILINGUAL
        for name, scores in model["sets"].items()
    }
    return {
        "caveat": catalogue.caveat,
        "trained_on": {language: list(scores["run"]["train"]) for language, scores in models.items()},
        "published": {name: catalogue.corpora[name].published for name in multilingual_sets},
        "joint": summarize_system(catalogue, multilingual_sets),
        "per_language": summarize_system(catalogue, monolingual_sets),
        "calibration_error": {language: scores["calibration_error"] for language, scores in models.items()},
    }


def pool_sets(sets: Collection[SetScores]) -> dict[str, ScoreReport]:
    reports: dict[str, list[Any]] = {key: [scores[key] for scores in sets if scores[key]] for key in INPUT_TYPES}
    return {key: cast(ScoreReport, pool_reports(reports[key])) for key in INPUT_TYPES}


def summarize_system(catalogue: Catalogue, sets: dict[str, SetScores]) -> SystemScores:
    means = {name: _compute_macro_average(average, sets, catalogue) for name, average in catalogue.means.items()}
    return {"sets": sets, "pooled": pool_sets(sets.values()), "means": means}


def _compute_macro_average(
    average: MacroAverage, sets: dict[str, SetScores], catalogue: Catalogue
) -> MacroAverageScores:
    def compute_mean(values: list[float | None]) -> float | None:
        """A mean over a subset of `average.corpora` would not be comparable, so it is None."""
        present = [value for value in values if value is not None]
        return fmean(present) if present and len(present) == len(average.corpora) else None

    reports = {
        key: [report for name in average.corpora if name in sets and (report := sets[name][key])] for key in INPUT_TYPES
    }
    means = {key: compute_mean([report["micro"]["f"] for report in reports[key]]) for key in INPUT_TYPES}
    corpora = [catalogue.corpora[name] for name in average.corpora if name in catalogue.corpora]
    return {
        "words": means["words"],
        "raw": means["raw"],
        "intervals": {
            key: compute_mean_interval([report["by_sentence"][MICRO] for report in reports[key]])
            for key in INPUT_TYPES
            if means[key] is not None
        },
        "published": {average.published: compute_mean([corpus.published.get(average.published) for corpus in corpora])},
    }
