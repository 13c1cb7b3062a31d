"""The catalogue: which corpora exist, where their files are, and what has been published on them."""

import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from uner.data.tags import parse_tag
from uner.errors import UnerError
from uner.schemas import CorpusMetadata
from uner.storage import StrPath

LANGUAGE_CODE = "[a-z]{2,8}"
SPLITS = ("train", "dev", "test")
_ENTRY_NAME = r"\w[\w-]*"


@dataclass(frozen=True)
class PinnedFile:
    repository: str  # empty for a local file
    commit: str
    file: str
    sha256: str | None = None

    @property
    def path(self) -> Path:
        """Its path relative to a directory of clones."""
        return Path(self.repository.rpartition("/")[2], self.file)


@dataclass(frozen=True)
class Corpus:
    name: str
    language: str
    licence: str
    labels: dict[str, PinnedFile]  # by split
    treebank: dict[str, PinnedFile]
    release: str = ""
    labelled_by: str = "its authors"
    optional: bool = False
    published: dict[str, float] = field(default_factory=dict)
    label_map: dict[str, str] = field(default_factory=dict)  # the argument of `apply_label_map`

    @property
    def noncommercial(self) -> bool:
        return "-NC" in self.licence

    @property
    def unpinned_training_files(self) -> list[PinnedFile]:
        """The remote train and dev files that have no checksum."""
        return [file for split, file in self.labels.items() if split != "test" and file.repository and not file.sha256]

    @property
    def is_trainable(self) -> bool:
        """False if a failed download or a changed remote file could change the training set."""
        is_optional_download = self.optional and any(file.repository for file in self.labels.values())
        return not is_optional_download and not self.unpinned_training_files

    @property
    def metadata(self) -> CorpusMetadata:
        metadata = {"language": self.language, "noncommercial": self.noncommercial, "trainable": self.is_trainable}
        return cast(CorpusMetadata, metadata | ({"label_map": self.label_map} if self.label_map else {}))


@dataclass(frozen=True)
class UnlabelledText:
    """Transfer text for distillation."""

    licence: str
    author: str
    files: list[PinnedFile]


@dataclass(frozen=True)
class MacroAverage:
    published: str
    corpora: list[str]


@dataclass(frozen=True)
class Catalogue:
    corpora: dict[str, Corpus]
    means: dict[str, MacroAverage]
    directory: Path  # the base of local files' paths
    url: str = ""
    credit: str = ""
    caveat: str = ""  # shown with every score
    guidelines: PinnedFile | None = None
    texts: dict[str, UnlabelledText] = field(default_factory=dict)

    def build_credits(self, files: dict[str, dict[str, Any]]) -> dict[str, Any]:
        """Return the attribution for a model's meta.json. `files` maps each corpus to its training file's origin."""
        sources = [
            {
                "name": name,
                "author": f"model-labelled; text by {text.author}" if text else self.corpora[name].labelled_by,
                "license": (text or self.corpora[name]).licence,
                **{key: file[key] for key in ("repository", "commit", "sha256", "pin")},
            }
            for name, file in files.items()
            for text in [self.texts.get(name)]
        ]
        return {"sources": sources, "credit": self.credit}


def load_catalogue(path: StrPath = "corpus/catalogue.toml") -> Catalogue:
    path = Path(path)
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        corpora = {name: _parse_corpus(name, **entry) for name, entry in table.pop("corpora", {}).items()}
        means = {name: MacroAverage(**entry) for name, entry in table.pop("means", {}).items()}
        guidelines = PinnedFile(**table.pop("guidelines")) if "guidelines" in table else None
        texts = {name: _parse_text(name, **entry) for name, entry in table.pop("texts", {}).items()}
        if shared_names := corpora.keys() & texts.keys():
            raise ValueError(f"{', '.join(sorted(shared_names))} is in both [corpora] and [texts]")
        return Catalogue(corpora, means, path.parent, guidelines=guidelines, texts=texts, **table)
    except (ValueError, TypeError) as error:
        raise UnerError(f"{path} is not a valid catalogue: {error}. docs/data.md lists its keys.") from error


def _parse_corpus(name: str, **entry: Any) -> Corpus:
    try:
        if not re.fullmatch(_ENTRY_NAME, name) or not re.fullmatch(LANGUAGE_CODE, entry.get("language", "")):
            raise TypeError("the name must be one word, and `language` a code in lower-case letters")
        label_map = entry.get("label_map", {})
        if not isinstance(label_map, dict) or not all(map(_is_label, label_map.values())):
            raise TypeError(f'`label_map` must map labels to labels, as in {{ PERSON = "PER" }}, got {label_map!r}')
        files = {kind: _parse_files(**entry.pop(kind, {})) for kind in ("labels", "treebank")}
        if label_map and "test" in files["labels"]:
            raise TypeError("`label_map` applies only to train and dev files. Remove `labels.test`")
        return Corpus(name, labels=files["labels"], treebank=files["treebank"], **entry)
    except TypeError as error:
        raise ValueError(f"in [corpora.{name}], {error}") from error


def _parse_text(
    name: str,
    files: list[dict[str, str]],
    licence: str,
    author: str = "its authors",
    repository: str = "",
    commit: str = "HEAD",
) -> UnlabelledText:
    pinned_files = [PinnedFile(repository, commit, **file) for file in files]
    if not re.fullmatch(_ENTRY_NAME, name) or not files or (repository and not all(f.sha256 for f in pinned_files)):
        raise ValueError(f"[texts.{name}] needs a one-word name, at least one file, and a sha256 for each download")
    return UnlabelledText(licence, author, pinned_files)


def _is_label(value: Any) -> bool:
    return isinstance(value, str) and bool(parse_tag(f"B-{value}"))


def _parse_files(repository: str = "", commit: str = "HEAD", **splits: dict[str, str]) -> dict[str, PinnedFile]:
    if unknown := splits.keys() - set(SPLITS):
        raise TypeError(f"{', '.join(unknown)} is not train, dev or test")
    return {split: PinnedFile(repository, commit, **file) for split, file in splits.items()}
