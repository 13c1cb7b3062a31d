"""Digests of a model directory's weights, and their verification against run.json."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import cast

from uner.errors import UnerError
from uner.schemas import RunMetadata
from uner.storage import compute_fingerprint, hash_file, read_record

RUN_METADATA_FILE = "run.json"  # in a model directory: the training run's inputs and results
_RESTORE_HINT = "Restore the model from a copy, or delete its directory and train it again."


def load_run_metadata(model_directory: Path) -> RunMetadata:
    return cast(RunMetadata, read_record(model_directory / RUN_METADATA_FILE, producing_step="train"))


def list_component_files(model_directory: Path) -> list[Path]:
    """Return the files that the `ner` component loads."""
    manifest = model_directory / "ner/component.json"
    try:
        names = json.loads(manifest.read_bytes())["files"]
    except (OSError, ValueError, KeyError) as error:
        raise UnerError(f"{manifest} is missing or corrupt. {_RESTORE_HINT}") from error
    paths = [manifest, *(manifest.with_name(name) for name in names)]
    if missing := [path for path in paths if not path.is_file()]:
        raise UnerError(f"{missing[0]} is missing. {_RESTORE_HINT}")
    return paths


def hash_component_files(model_directory: Path) -> dict[str, str]:
    paths = list_component_files(model_directory)
    with ThreadPoolExecutor() as pool:
        return dict(zip((path.name for path in paths), pool.map(hash_file, paths), strict=True))


def verify_weights(model_directory: Path) -> str:
    """Return the digest of the weights. Raise UnerError if run.json records a different one."""
    run, actual = read_record(model_directory / RUN_METADATA_FILE), hash_component_files(model_directory)
    if run and run["weights"] != compute_fingerprint(actual):
        changed = [name for name, expected in run.get("files", {}).items() if actual.get(name) != expected]
        path = model_directory.joinpath("ner", *changed[:1])
        raise UnerError(f"{path} is corrupt: its SHA-256 differs from the one in {RUN_METADATA_FILE}. {_RESTORE_HINT}")
    return compute_fingerprint(actual)
