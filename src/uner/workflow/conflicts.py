"""Protection of a model or checkpoint whose inputs differ from those of a new training run."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from safetensors import SafetensorError, safe_open

from uner.errors import UnerError
from uner.integrity import RUN_METADATA_FILE
from uner.storage import Record, read_record
from uner.training.job import TrainingJob

_HINT = (
    "To keep it, restore those inputs or choose another --work or --output directory. "
    "To replace it, pass `--overwrite true` (Weasel: `--vars.overwrite true`)."
)


def flatten_inputs(job: TrainingJob, settings: Record, digests: Record, source_weights: str | None) -> Record:
    """Return the fingerprinted values by dotted name, as they are after a round trip through JSON."""
    inputs = {
        **settings["config"],
        "recipe": {job.recipe: settings["recipe"]},
        "data": digests,
        "language": job.language,
        "encoder_directory": settings["encoder"],
        "teacher_weights" if job.teacher else "initial_weights": source_weights,
    }
    return dict(_flatten_sections(json.loads(json.dumps(inputs))))


def get_checkpoint_inputs_path(job: TrainingJob) -> Path:
    """A checkpoint stores only its fingerprint. This file stores the inputs behind it."""
    return job.checkpoint.with_suffix(".json")


def resolve_conflicts(job: TrainingJob, metadata: Record, *, overwrite: bool) -> None:
    """Raise UnerError if training would replace a checkpoint or a model, unless `overwrite` is set.

    A checkpoint of this run shows that the model's replacement was already requested.
    """
    if job.checkpoint.exists():
        fingerprint = _read_checkpoint_fingerprint(job.checkpoint)
        if fingerprint == metadata["fingerprint"]:
            return
        if not overwrite:
            if not fingerprint:
                raise UnerError(f"{job.checkpoint} is corrupt. Delete it to train this model from the start.")
            stored = read_record(get_checkpoint_inputs_path(job))
            raise _build_conflict_error(
                job.checkpoint, stored if stored.get("fingerprint") == fingerprint else {}, metadata["inputs"]
            )
        job.checkpoint.unlink()
    if not overwrite and (run := read_record(job.model / RUN_METADATA_FILE)):
        raise _build_conflict_error(job.model, run, metadata["inputs"])


def _read_checkpoint_fingerprint(path: Path) -> str | None:
    try:
        with safe_open(path, "numpy") as file:
            return str(json.loads(file.metadata()["progress"])["fingerprint"])
    except SafetensorError, KeyError, TypeError, ValueError:
        return None


def _build_conflict_error(path: Path, stored: Record, current: Record) -> UnerError:
    previous = stored.get("inputs") or _infer_inputs(stored, current)
    differences = [
        f"{name} was {_format_value(previous.get(name))}, is now {_format_value(current.get(name))}"
        for name in sorted(previous | current)
        if previous.get(name) != current.get(name)
    ]
    lines = "".join(f"  {line}\n" for line in differences or ["a setting or file that it does not record"])
    return UnerError(f"{path} was trained with different inputs:\n{lines}{_HINT}")


def _infer_inputs(run: Record, current: Record) -> Record:
    """For a run.json without `inputs`: use its other keys, and assume that the remaining values are unchanged."""
    if not run:
        return current
    known = {
        "system.seed": run["seed"],
        "language": run["language"],
        "components.ner.model": {key: run["encoder"][key] for key in ("name", "layers")},
        "data.dev": {name: file["docbin"] for name, file in run["dev"].items()},
    }
    if not current.get("initial_weights") and not run["teacher"]:  # `train` also lists a source model's corpora
        known["data.train"] = {name: file["docbin"] for name, file in run["train"].items()}
    prefixes = tuple(name for name in known if name.startswith("data."))
    return {name: value for name, value in current.items() if not name.startswith(prefixes)} | dict(
        _flatten_sections(known)
    )


def _flatten_sections(section: Record, prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in section.items():
        if isinstance(value, dict):
            yield from _flatten_sections(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _format_value(value: object) -> str:
    return "unset" if value is None else re.sub(r"^([0-9a-f]{8})[0-9a-f]{56}$", r"sha256:\1", str(value))
