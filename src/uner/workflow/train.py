"""The train step: the multilingual model, and then each monolingual one."""

from collections.abc import Mapping
from typing import Any

from confection import Config

from uner.errors import UnerError
from uner.schemas import FetchedFile, RunMetadata
from uner.storage import Record, compute_fingerprint, hash_file
from uner.training.job import TrainingJob
from uner.workflow.catalogue import Catalogue, Corpus
from uner.workflow.config import load_config
from uner.workflow.jobs import JobPlan, Languages, plan_jobs
from uner.workflow.size import resolve_model_size
from uner.workflow.staleness import lock_training_directory, train_if_stale
from uner.workflow.workspace import MULTILINGUAL, Workspace


def train_models(
    catalogue: Catalogue,
    workspace: Workspace,
    *,
    size: str = "auto",
    languages: Languages = "all",
    overrides: Mapping[str, Any] | None = None,
    teacher: str = "",
    noncommercial: bool = False,
    overwrite: bool = False,
) -> dict[str, RunMetadata]:
    """Train each stale model, and return every model's metadata by language.

    `overrides` maps dotted config keys to values. `teacher` is the size to distil the multilingual model from.
    `overwrite` allows replacing models and checkpoints that were trained with other inputs.
    """
    size, teacher = (resolve_model_size(name, workspace) for name in (size, teacher))
    config = load_config(size, dict(overrides or {}))
    if teacher == size:
        raise UnerError(f"--teacher must differ from --size, got {size} for both.")
    if teacher and not workspace.get_run_metadata_path(teacher, MULTILINGUAL).exists():
        raise UnerError(f"--teacher {teacher}: there is no trained {teacher} model. Train that size first.")
    plans = plan_jobs(catalogue, workspace.load_conversion_manifest(), languages=languages, noncommercial=noncommercial)
    return run_jobs(
        plans,
        catalogue,
        workspace,
        config,
        size=size,
        teacher=teacher,
        noncommercial=noncommercial,
        overwrite=overwrite,
    )


def run_jobs(
    plans: list[JobPlan],
    catalogue: Catalogue,
    workspace: Workspace,
    config: Config,
    *,
    size: str,
    teacher: str = "",
    noncommercial: bool = False,
    overwrite: bool = False,
) -> dict[str, RunMetadata]:
    converted = workspace.load_conversion_manifest()["corpora"]

    def describe_split(corpus: Corpus, split: str) -> Record:
        docbin, entry = workspace.get_docbin_path(corpus.name, split), converted[corpus.name][split]
        if not docbin.exists() or hash_file(docbin) != entry["sha256"]:
            raise UnerError(f"{docbin} is missing or was changed. Run the `convert` step again.")
        return {**{key: value for key, value in entry["source"].items() if key != "path"}, "docbin": entry["sha256"]}

    def build_job(plan: JobPlan) -> TrainingJob:
        splits, model = {"train": plan.train, "dev": plan.dev}, workspace.get_model_path(size, plan.name)
        data = {
            split: {corpus.name: describe_split(corpus, split) for corpus in corpora}
            for split, corpora in splits.items()
        }
        is_distilled = bool(teacher) and plan.recipe == "joint"
        texts = _select_texts(catalogue, workspace, config, noncommercial=noncommercial) if is_distilled else {}
        if texts:
            data["texts"] = {name: _describe_text(files) for name, files in texts.items()}
        return TrainingJob(
            language=plan.language,
            size=size,
            recipe=plan.recipe,
            docbins={
                split: {workspace.get_docbin_path(corpus.name, split): corpus.language for corpus in corpora}
                for split, corpora in splits.items()
            },
            data=data,
            credits=catalogue.build_credits(data["train"] | data.get("texts", {})),
            parent=workspace.get_model_path(size, MULTILINGUAL) if plan.recipe == "language" else None,
            model=model,
            checkpoint=model.with_name("checkpoint.safetensors"),
            teacher=workspace.get_model_path(teacher, MULTILINGUAL) if is_distilled else None,
            texts=tuple(workspace.verify_asset(file) for files in texts.values() for file in files),
        )

    with lock_training_directory(workspace.get_training_directory(size)):
        return {plan.name: train_if_stale(build_job(plan), config, overwrite=overwrite) for plan in plans}


def _select_texts(
    catalogue: Catalogue, workspace: Workspace, config: Config, *, noncommercial: bool
) -> dict[str, list[FetchedFile]]:
    """Return the files of each unlabelled text that a student learns from."""
    if not config["recipe"]["teacher"].get("text_ratio"):
        return {}
    fetched = workspace.load_fetch_manifest().get("texts", {})
    names = [name for name, text in catalogue.texts.items() if noncommercial or "-NC" not in text.licence]
    if missing := [name for name in names if name not in fetched]:
        raise UnerError(
            f"Distillation needs the unlabelled text {', '.join(missing)}, which was not fetched. "
            "Run the `fetch` step again, or set recipe.teacher.text_ratio=0."
        )
    return {name: fetched[name] for name in names}


def _describe_text(files: list[FetchedFile]) -> Record:
    """Return a FileOrigin for all of a text's files together."""
    return {
        "repository": files[0]["repository"],
        "commit": files[0]["commit"],
        "file": files[0]["file"] if len(files) == 1 else f"{len(files)} files",
        "sha256": files[0]["sha256"] if len(files) == 1 else compute_fingerprint([file["sha256"] for file in files]),
        "pin": "different" if any(file["pin"] == "different" for file in files) else files[0]["pin"],
    }
