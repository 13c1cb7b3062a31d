"""Lists every error in a set of annotated files."""

from collections.abc import Sequence
from pathlib import Path

from uner.data.reader import read_annotated
from uner.data.sentence import count_labels, count_sentences
from uner.errors import LineError
from uner.storage import Record


def find_annotation_errors(paths: Sequence[Path], *, encoding: str) -> Record:
    """Return each file's counts, and the errors in line order. A sentence that occurs in two files is an error."""
    files, messages = {}, list[str]()
    first_locations: dict[str, tuple[Path, int]] = {}
    for path in dict.fromkeys(paths):
        errors: list[LineError] = []
        sentences = read_annotated(path, encoding=encoding, errors=errors)
        for sentence in sentences:
            key = "".join("".join(sentence.words).split())  # independent of the tokenization
            first_path, line = first_locations.setdefault(key, (path, sentence.line))
            if first_path != path and key:
                cause = f"{sentence.text[:40]!r} is also at {first_path}:{line}"
                errors.append(LineError(path, sentence.line, cause, "Keep it in one file, or it inflates the scores"))
        files[str(path)] = {**count_sentences(sentences), "entities": count_labels(sentences)}
        messages += map(str, sorted(errors, key=lambda error: error.line))
    return {"files": files, "problems": messages}
