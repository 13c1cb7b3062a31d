"""Runs with several seeds, which share one workspace's corpora."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from uner.errors import UnerError
from uner.integrity import load_run_metadata
from uner.schemas import RunMetadata, SeedStatistics, SeedSummary, SystemScores
from uner.storage import write_record
from uner.workflow.catalogue import Catalogue
from uner.workflow.evaluate import evaluate_models
from uner.workflow.jobs import Languages
from uner.workflow.size import resolve_model_size
from uner.workflow.summary import INPUT_TYPES
from uner.workflow.workspace import MULTILINGUAL, Workspace

logger = logging.getLogger(__name__)


class SeedWorkspace(Workspace):
    """Has its own models, scores and training lock, so different seeds can train concurrently."""

    def __init__(self, workspace: Workspace, seed: int) -> None:
        super().__init__(workspace.root)
        self.seed = seed

    def get_training_directory(self, size: str) -> Path:
        return super().get_training_directory(f"seed-{self.seed}/{size}")

    def get_metrics_directory(self, size: str) -> Path:
        return super().get_metrics_directory(f"seed-{self.seed}/{size}")


def train_seeds(
    catalogue: Catalogue,
    workspace: Workspace,
    seeds: Sequence[int],
    *,
    size: str = "auto",
    overrides: Mapping[str, Any] | None = None,
    **options: Any,
) -> dict[int, dict[str, RunMetadata]]:
    """Call `train_models` for each seed, with `options` as its keyword arguments."""
    from uner.workflow.train import train_models

    size, overrides = _resolve_size(size, workspace, seeds), dict(overrides or {})
    if "system.seed" in overrides:
        raise UnerError("--seeds and --set system.seed are mutually exclusive.")
    return {
        seed: train_models(
            catalogue, SeedWorkspace(workspace, seed), size=size, overrides=overrides | {"system.seed": seed}, **options
        )
        for seed in seeds
    }


def evaluate_seeds(
    catalogue: Catalogue,
    workspace: Workspace,
    seeds: Sequence[int],
    *,
    size: str = "auto",
    languages: Languages = "all",
) -> SeedSummary:
    """Call `evaluate_models` for each seed, and return the mean and standard deviation of each F1."""
    size = _resolve_size(size, workspace, seeds)
    _check_same_inputs(workspace, size, seeds)
    runs = [
        evaluate_models(catalogue, SeedWorkspace(workspace, seed), size=size, languages=languages) for seed in seeds
    ]
    summary: SeedSummary = {
        "size": size,
        "seeds": list(seeds),
        "caveat": catalogue.caveat,
        "trained_on": runs[0]["trained_on"],
        "joint": _aggregate_runs([run["joint"] for run in runs]),
        "per_language": _aggregate_runs([run["per_language"] for run in runs]),
    }
    write_record(workspace.get_metrics_directory(size) / "seeds.json", summary)
    return summary


def _resolve_size(size: str, workspace: Workspace, seeds: Sequence[int]) -> str:
    if not seeds or len(set(seeds)) < len(seeds) or min(seeds) < 0:
        raise UnerError(f"--seeds must be distinct non-negative integers, got {list(seeds)}.")
    return resolve_model_size(size, SeedWorkspace(workspace, seeds[0]))


def _check_same_inputs(workspace: Workspace, size: str, seeds: Sequence[int]) -> None:
    """Seeds can be trained by separate commands, whose settings may differ."""
    paths = [SeedWorkspace(workspace, seed).get_model_path(size, MULTILINGUAL) for seed in seeds]
    first, *others = (load_run_metadata(path).get("inputs", {}) for path in paths)
    for path, inputs in zip(paths[1:], others, strict=True):
        changed = sorted(
            key for key in first | inputs if first.get(key) != inputs.get(key) and not key.endswith("seed")
        )
        if changed:
            logger.warning(f"{path} differs from {paths[0]} in more than its seed: {', '.join(changed)}.")


def _aggregate_runs(runs: Sequence[SystemScores]) -> dict[str, dict[str, SeedStatistics | None]]:
    scores = [dict(_iterate_f1_scores(run)) for run in runs]
    return {
        name: {key: _compute_statistics([run[name][key] for run in scores]) for key in INPUT_TYPES}
        for name in scores[0]
    }


def _compute_statistics(values: list[float | None]) -> SeedStatistics | None:
    defined = [value for value in values if value is not None]
    if len(defined) < len(values):
        return None
    return {"mean": fmean(defined), "stdev": stdev(defined) if len(defined) > 1 else None, "values": defined}


def _iterate_f1_scores(system: Any) -> Iterator[tuple[str, dict[str, float | None]]]:
    """Yield the F1 by input type of each test set, of their pool, and of each macro average."""
    for name, scores in (*system["sets"].items(), ("pooled", system["pooled"])):
        yield name, {key: scores[key] and scores[key]["micro"]["f"] for key in INPUT_TYPES}
    for name, mean in system["means"].items():
        yield f"{name} mean", {key: mean[key] for key in INPUT_TYPES}
