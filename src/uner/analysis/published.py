"""The results of Mayhew et al. 2024, looked up by UNER's file names."""

import tomllib
from pathlib import Path

from uner.project import find_project_file
from uner.storage import Record


def load_published_figures(corpus: str) -> Record:
    figures: Record = tomllib.loads(find_project_file("corpus/published.toml").read_text(encoding="utf-8-sig"))
    return figures.get(corpus, {})


def get_published_table(path: Path, table: str) -> Record | None:
    corpus, split = parse_corpus_file_name(path)
    return load_published_figures(corpus).get(table, {}).get(split)


def parse_corpus_file_name(path: Path) -> tuple[str, str]:
    """Return ("da_ddt", "test") for "da_ddt-ud-test.iob2", and (path, "all") for a name in another pattern."""
    corpus, separator, split = Path(path.name.removesuffix(".gz")).stem.rpartition("-ud-")
    return (corpus, split) if separator else (str(path), "all")
