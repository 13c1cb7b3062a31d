"""Reading the DocBins that a config's `paths` name."""

from pathlib import Path

from uner.data.docbin import read_docbin
from uner.errors import UnerError
from uner.storage import Record, read_record
from uner.training.sampling import TrainingCorpus, split_long_sentence

MANIFEST_FILE = "converted.json"  # written beside the DocBins by `uner convert`


def read_corpora(
    paths: str | list[str] | None, split: str, *, languages: list[str] | None = None, noncommercial: bool = False
) -> list[TrainingCorpus]:
    """Read DocBins, or a directory's DocBins of one split.

    A directory's evaluation-only corpora are skipped, and so are its non-commercial ones unless `noncommercial`.
    `languages` has one code for each file. By default they come from the manifest beside the files, or are "xx".
    """
    if not paths:
        raise UnerError(f"paths.{split} is not set. Pass --paths.{split} with a DocBin, or a directory of them.")
    files = []
    for path in map(Path, [paths] if isinstance(paths, str) else paths):
        matches = sorted(path.glob(f"*{split}.spacy")) if path.is_dir() else [path]
        if path.is_dir():
            matches = [file for file in matches if _is_trainable(file, noncommercial=noncommercial)]
        if not matches:
            raise UnerError(f"{path} contains no file named *{split}.spacy that may be trained on.")
        files += matches
    languages = languages or [_read_manifest_entry(file).get("language", "xx") for file in files]
    if len(languages) != len(files):
        raise UnerError(f"corpora.{split}.languages must have {len(files)} items, one for each file, got {languages}.")
    return [
        TrainingCorpus(language, [part for sentence in read_docbin(file) for part in split_long_sentence(sentence)])
        for file, language in zip(files, languages, strict=True)
    ]


def _read_manifest_entry(file: Path) -> Record:
    corpus, _, split = file.stem.rpartition("-ud-")
    return read_record(file.with_name(MANIFEST_FILE)).get("corpora", {}).get(corpus, {}).get(split, {})


def _is_trainable(file: Path, *, noncommercial: bool) -> bool:
    if (entry := _read_manifest_entry(file)) and "noncommercial" not in entry:
        raise UnerError(
            f"{file.with_name(MANIFEST_FILE)} records no licences. Run the `fetch` and `convert` steps again."
        )
    return entry.get("trainable", True) and (noncommercial or not entry.get("noncommercial"))
