"""Resolves the arguments of `uner tag` to files and literal texts."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from uner.data.textfile import STDIN, get_format_suffix
from uner.errors import UnerError

logger = logging.getLogger(__name__)

type Input = Path | str  # a file, or a literal text

INPUT_FORMATS = {
    **dict.fromkeys((".txt", ".text", ".md", ".html", ".htm"), "text"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    ".parquet": "parquet",
}


def resolve_inputs(arguments: Sequence[str], output: Path | None) -> list[Input]:
    """Raise UnerError for an argument that does not exist and may be a mistyped path."""
    existing_paths = {argument for argument in arguments if argument == "-" or (argument and Path(argument).exists())}
    inputs: list[Input] = []
    for argument in arguments:
        path, is_one_word = Path(argument), len(argument.split()) <= 1
        if argument in existing_paths:
            inputs.append(path)
        elif (
            existing_paths
            or get_format_suffix(path) in INPUT_FORMATS
            or (is_one_word and os.sep in argument)
            or (output and (is_one_word or output.exists()))
        ):
            raise UnerError(f"The input {argument!r} does not exist. To tag it as a text, pass it with --text.")
        else:
            inputs.append(argument)
    return inputs


def expand_directories(inputs: Sequence[Input]) -> list[Input]:
    expanded: list[Input] = []
    for source in inputs:
        expanded += (
            _list_input_files(source) if isinstance(source, Path) and source != STDIN and source.is_dir() else [source]
        )
    return expanded


def _list_input_files(directory: Path) -> list[Path]:
    files = sorted(walk_visible_files(directory))
    supported = [path for path in files if get_format_suffix(path) in INPUT_FORMATS]
    if not supported:
        raise UnerError(f"{directory} contains no file with one of the suffixes {', '.join(INPUT_FORMATS)}.")
    if skipped_count := len(files) - len(supported):
        logger.warning(f"{directory}: skipping {skipped_count:,} files with unsupported suffixes.")
    return supported


def walk_visible_files(directory: Path) -> Iterator[Path]:
    """Unlike `rglob` and `is_file`, this raises for an unreadable directory and yields a broken symlink."""
    for path in directory.iterdir():
        if not path.name.startswith("."):
            yield from walk_visible_files(path) if path.info.is_dir(follow_symlinks=False) else [path]
