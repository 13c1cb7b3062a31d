"""Reads an annotated file in any supported format."""

from collections.abc import Iterable
from pathlib import Path

from uner.data.columns import read_columns
from uner.data.sentence import Sentence
from uner.data.tags import normalize_labels
from uner.data.textfile import TextFile, get_format_suffix
from uner.errors import LineError
from uner.storage import StrPath

MAX_SENTENCE_WORDS = 100_000
RECORD_SUFFIXES = (".jsonl", ".ndjson", ".json", ".parquet")


def read_annotated(path: StrPath, *, encoding: str = "utf-8", errors: list[LineError] | None = None) -> list[Sentence]:
    """Raise the first LineError or, if `errors` is a list, append each one to it and continue."""
    file = TextFile(Path(path), encoding, None if errors is None else errors.append)
    initial_error_count = len(errors or ())
    sentences = []
    for sentence in _read_sentences(file):
        if len(sentence.words) > MAX_SENTENCE_WORDS:
            cause = f"this sentence has {len(sentence.words):,} words, and the limit is {MAX_SENTENCE_WORDS:,}"
            file.report_error(sentence.line, cause, "Split it")
        sentences.append(sentence)
    if not sentences and len(errors or ()) == initial_error_count:
        file.report_error(1, "there are no sentences", "Pass a file with annotated text")
    return normalize_labels(sentences)


def is_record_file(path: Path) -> bool:
    return get_format_suffix(path) in RECORD_SUFFIXES


def _read_sentences(file: TextFile) -> Iterable[Sentence]:
    # Imports are deferred because spaCy and pyarrow take seconds to load.
    suffix = get_format_suffix(file.path)
    if suffix == ".spacy":
        from uner.data.docbin import read_docbin

        return read_docbin(file.path, report_error=file.report_error)
    if suffix == ".parquet":
        from uner.data.parquet import read_parquet

        return read_parquet(file)
    if suffix in RECORD_SUFFIXES:
        from uner.data.records import read_records

        return read_records(file, file.read_json_objects())
    return read_columns(file)
