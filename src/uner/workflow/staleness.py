"""Whether a model is up to date, and the lock that serializes its training."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from confection import Config
from filelock import FileLock, Timeout

from uner.errors import UnerError
from uner.integrity import RUN_METADATA_FILE, load_run_metadata, verify_weights
from uner.schemas import RunMetadata
from uner.storage import (
    Record,
    compute_fingerprint,
    hash_directory,
    read_record,
    recover_interrupted_write,
    write_record,
)
from uner.training.job import TrainingJob
from uner.training.recipe import resolve_recipe
from uner.workflow.conflicts import flatten_inputs, get_checkpoint_inputs_path, resolve_conflicts

# spaCy's defaults, which `spacy debug` requires in a config. Stating one does not change the fingerprint.
_STATED_DEFAULTS: Record = {
    "nlp": {"disabled": [], **dict.fromkeys(["before_creation", "after_creation", "after_pipeline_creation"])},
    "training": {
        "accumulate_gradient": 1,
        "train_corpus": "corpora.train",
        "dev_corpus": "corpora.dev",
        "frozen_components": [],
        "annotating_components": [],
        "before_update": None,
    },
}

logger = logging.getLogger(__name__)


@contextmanager
def lock_training_directory(directory: Path) -> Iterator[None]:
    directory.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(directory / ".lock", timeout=0):
            yield
    except Timeout as error:
        raise UnerError(f"Another process is training in {directory}. Wait for it, or stop it.") from error


def train_if_stale(
    job: TrainingJob, config: Config, *, overwrite: bool = False, prepare_data: Callable[[], None] | None = None
) -> RunMetadata:
    """Train `job.model` unless it is up to date. A model or checkpoint with other inputs needs `overwrite`.

    `prepare_data` is called only before training.
    """
    recover_interrupted_write(job.model)
    source: Record = {}
    if job.source_model:
        source = read_record(job.source_model / RUN_METADATA_FILE) | {"weights": verify_weights(job.source_model)}
    settings = _collect_settings(config, job)
    digests = {
        split: {name: file.get("docbin") or file["sha256"] for name, file in files.items()}
        for split, files in job.data.items()
    }
    identity = {"fingerprint": compute_fingerprint(settings, digests, source.get("weights")), "language": job.language}
    if identity.items() <= read_record(job.model / RUN_METADATA_FILE).items():
        verify_weights(job.model)
        logger.info(f"Skipped: {job.model} is up to date.")
        return load_run_metadata(job.model)
    metadata = {
        **identity,
        "inputs": flatten_inputs(job, settings, digests, source.get("weights")),
        "size": job.size,
        "train": {**source.get("train", {}), **job.data["train"], **job.data.get("texts", {})},
        "dev": job.data["dev"],
        "teacher": source["size"] if job.teacher else source.get("teacher"),
    }
    resolve_conflicts(job, metadata, overwrite=overwrite)
    from uner.training.pipeline import train_model  # torch and spaCy take seconds to import

    if prepare_data:
        prepare_data()
    write_record(get_checkpoint_inputs_path(job), {key: metadata[key] for key in ("fingerprint", "inputs")})
    train_model(job, config, metadata)
    job.checkpoint.unlink(missing_ok=True)
    get_checkpoint_inputs_path(job).unlink()
    return load_run_metadata(job.model)


def _collect_settings(config: Config, job: TrainingJob) -> Record:
    """Return the config values that can change the weights. Changing this structure makes every model stale."""
    settings = dict(config.interpolate())
    recipes = settings.pop("recipe")
    settings.pop("initialize", None)  # `uner train` does not read it
    for section, defaults in _STATED_DEFAULTS.items():
        settings[section] = dict(item for item in settings[section].items() if item not in defaults.items())
    excluded_keys = ("before_to_disk", "logger")
    settings["training"] = {key: value for key, value in settings["training"].items() if key not in excluded_keys}
    encoder = Path(settings["components"]["ner"]["model"]["name"])
    return {
        "config": settings,
        "recipe": resolve_recipe(config, job.recipe, job.language) | (recipes["teacher"] if job.teacher else {}),
        "encoder": hash_directory(encoder) if encoder.is_dir() else None,
    }
