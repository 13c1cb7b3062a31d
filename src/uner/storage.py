"""Atomic writes, versioned JSON files and digests."""

import hashlib
import json
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from uner.errors import UnerError

Record = dict[str, Any]
StrPath = str | os.PathLike[str]
RECORD_FORMAT = 1
_BACKUP_NAME = ".old"


@contextmanager
def write_atomically(target: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or a directory, which replaces `target` once it is complete.

    An existing `target` keeps its mode, and a symlink is followed. A device or a pipe is written directly.
    """
    if target.exists() and not (target.is_file() or target.is_dir()):
        yield target
        return
    destination = _follow_symlink(target)
    staging_directory = _get_staging_directory(destination)
    partial = staging_directory / target.name
    try:
        recover_interrupted_write(destination)
        staging_directory.mkdir(0o700 if destination.exists() else 0o777, parents=True)  # the target may be private
        yield partial
        for path in partial.rglob("*") if partial.is_dir() else [partial]:
            if path.is_file():
                with path.open("rb+") as file:
                    os.fsync(file.fileno())
        if destination.exists():
            shutil.copymode(destination, partial)
        if destination.is_dir() and partial.is_dir():
            destination.rename(staging_directory / _BACKUP_NAME)
        partial.replace(destination)
    except OSError as error:
        raise UnerError(
            f"Could not write {target}: {error}. Its previous content is unchanged. "
            "Free some space or fix the cause, then run the same command again."
        ) from error
    finally:
        recover_interrupted_write(destination)


def recover_interrupted_write(target: Path) -> None:
    """Delete the staging directory of `target`. Restore the backup if the process died between the two renames."""
    target = _follow_symlink(target)
    staging_directory = _get_staging_directory(target)
    if (staging_directory / _BACKUP_NAME).exists() and not target.exists():
        (staging_directory / _BACKUP_NAME).rename(target)
    if staging_directory.exists():
        shutil.rmtree(staging_directory)


def _follow_symlink(path: Path) -> Path:
    return path.resolve() if path.is_symlink() else path


def _get_staging_directory(target: Path) -> Path:
    return target.with_name(f".{target.name}.partial")


def check_output_path(target: Path, inputs: Iterable[Path]) -> None:
    """Raise UnerError if `target` is one of `inputs` or contains one."""
    if not target.exists():
        return
    for path in inputs:
        if path.exists() and (path.samefile(target) or path.resolve().is_relative_to(target.resolve())):
            raise UnerError(f"Writing {target} would overwrite the input {path}. Pass another --output.")


def build_output_paths(files: Sequence[Path], output_directory: Path, suffix: str) -> dict[Path, Path]:
    """Map each file to a path with its stem. Raise UnerError if two collide, or if one is an input."""
    outputs = {file: output_directory / (file.stem + suffix) for file in files}
    for output, count in Counter(outputs.values()).items():
        if count > 1:
            raise UnerError(f"{count} files would be written to {output}. Rename all but one.")
        check_output_path(output, files)
    return outputs


def write_record(path: Path, record: Mapping[str, object], *, compact: bool = False) -> None:
    """Write `record` as JSON with a format version, unless `path` already has that content."""
    layout: Record = {"separators": (",", ":")} if compact else {"indent": 1}
    content = (json.dumps({"format": RECORD_FORMAT, **record}, ensure_ascii=False, **layout) + "\n").encode()
    if not path.exists() or path.read_bytes() != content:
        with write_atomically(path) as partial:
            partial.write_bytes(content)


def read_record(path: Path, *, producing_step: str | None = None) -> Record:
    """Read a file of `write_record`. A missing file gives {}, or an error that names the step `producing_step`."""
    if not path.exists():
        if producing_step:
            raise UnerError(f"{path} does not exist. Run the `{producing_step}` step first, with the same settings.")
        return {}
    try:
        record: Record = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise UnerError(f"{path} is corrupt ({error}). Delete it and run the workflow again.") from error
    check_format(path, record.pop("format", None), RECORD_FORMAT)
    return record


def write_result(path: Path, result: Record) -> Record:
    """Write `result` under the key "result", since a user-defined key could be "format"."""
    write_record(path, {"result": result})
    return result


def read_result(path: Path) -> Record:
    result: Record = read_record(path).get("result", {})
    return result


def check_format(path: Path, version: object, max_version: int) -> None:
    if not isinstance(version, int) or not 1 <= version <= max_version:
        raise UnerError(f"{path} has format {version}, and this release reads 1 to {max_version}. Upgrade uner.")


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def compute_fingerprint(*inputs: object) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()


def hash_directory(directory: Path, pattern: str = "*") -> str:
    files = filter(Path.is_file, directory.glob(pattern))
    return compute_fingerprint({file.relative_to(directory).as_posix(): hash_file(file) for file in files})
