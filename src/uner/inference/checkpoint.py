"""Locks an output, and journals its predictions so that an interrupted run can resume.

The output is always written from its first record. Journaled batches skip only the model.
"""

import json
import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from itertools import chain
from pathlib import Path

from filelock import FileLock, Timeout

from uner import __version__
from uner.data.textfile import STDIN
from uner.errors import UnerError
from uner.inference.inputs import Input, walk_visible_files
from uner.inference.records import BatchPrediction, InputRecord, PredictedEntity, TaggedBatch, TaggingOptions
from uner.storage import compute_fingerprint

logger = logging.getLogger(__name__)

type Predictor = Callable[[Iterator[list[InputRecord]]], Iterator[TaggedBatch]]


@contextmanager
def open_checkpoint(output: Path) -> Iterator[Path]:
    """Lock `output` and yield its checkpoint directory, which is deleted on success or if it has no predictions."""
    destination = output.resolve()
    directory = destination.with_name(f".{destination.name}.checkpoint")
    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(directory / "lock").acquire(timeout=0)
    except Timeout as error:
        raise UnerError(f"Another process is writing {output}. Wait for it, or pass another --output.") from error
    with lock:
        is_complete = False
        try:
            yield directory
            is_complete = True
        finally:
            if is_complete or not any(path.stat().st_size for path in directory.glob("*.journal")):
                shutil.rmtree(directory, ignore_errors=True)  # Windows cannot delete the open lock file


def select_journal(directory: Path, inputs: Sequence[Input], model_directory: Path, options: TaggingOptions) -> Path:
    """Return the journal's path. Each combination of inputs, model and options has its own."""
    files = [path for path in inputs if isinstance(path, Path) and path != STDIN and path.is_file()]
    settings = {
        "inputs": _stat_files(files),
        "model": _stat_files(sorted(walk_visible_files(model_directory))),
        "options": asdict(options),
        "uner version": __version__,
    }
    digests = [compute_fingerprint(value)[:16] for value in settings.values()]
    journal = directory / f"{'-'.join(digests)}.journal"
    if not journal.exists() and (other := next(directory.glob("*.journal"), None)):
        changed = [name for name, digest in zip(settings, digests, strict=True) if digest not in other.name]
        logger.warning(f"Not resuming: the interrupted run differs in its {' and '.join(changed)}.")
    return journal


def _stat_files(paths: Sequence[Path]) -> list[tuple[str, int, int]]:
    return [(str(path.resolve()), (status := path.stat()).st_size, status.st_mtime_ns) for path in paths]


def predict_with_journal(
    batches: Iterator[list[InputRecord]], predict: Predictor, journal: Path
) -> Iterator[TaggedBatch]:
    """Replay `journal` while it matches `batches`, then call `predict` on the remainder and append its results."""
    with journal.open("a+b") as file:
        file.seek(0)
        valid_size = replayed_count = 0
        for batch in batches:
            line = file.readline()
            if (prediction := _parse_entry(line, batch)) is None:
                break
            valid_size += len(line)
            replayed_count += len(batch)
            yield batch, prediction
        else:
            return
        if replayed_count:
            logger.info(f"Resuming after {replayed_count:,} records.")
        file.seek(valid_size)
        file.truncate()
        for new_batch, prediction in predict(chain([batch], batches)):
            file.write(f"{json.dumps([_hash_texts(new_batch), prediction])}\n".encode())
            file.flush()
            yield new_batch, prediction


def _parse_entry(line: bytes, batch: list[InputRecord]) -> BatchPrediction | None:
    """Return None if the entry is truncated, corrupt, or for other texts, as on a changed standard input."""
    try:
        digest, prediction = json.loads(line)
    except ValueError:
        return None
    if digest != _hash_texts(batch) or not line.endswith(b"\n"):
        return None
    return [[PredictedEntity(*entity) for entity in entities] for entities in prediction]


def _hash_texts(batch: list[InputRecord]) -> str:
    return compute_fingerprint([record.text for record in batch])
