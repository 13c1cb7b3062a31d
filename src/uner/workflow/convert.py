"""The convert step: annotated files to DocBins."""

import logging
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import cast

from uner import __version__
from uner.data.holdout import split_train_dev
from uner.data.reader import read_annotated
from uner.data.sentence import Sentence, count_labels, count_sentences
from uner.data.tags import apply_label_map
from uner.errors import LineError
from uner.schemas import ConversionManifest, ConvertedSplit, FetchedFile
from uner.storage import StrPath, build_output_paths, hash_file, read_record, write_record
from uner.workflow.workspace import Workspace

logger = logging.getLogger(__name__)


def convert_files(files: Sequence[StrPath], output_directory: StrPath, *, encoding: str = "utf-8") -> list[Path]:
    """Write a DocBin for each file, and return their paths. If one file is malformed, none is written."""
    targets = build_output_paths([*map(Path, files)], Path(output_directory), ".spacy")
    contents = {target: read_annotated(file, encoding=encoding) for file, target in targets.items()}
    for target, sentences in contents.items():
        _write_split(target, sentences)
    return list(contents)


def convert_fetched(workspace: Workspace) -> ConversionManifest:
    """Convert each fetched corpus whose DocBins are stale."""
    fetched = workspace.load_fetch_manifest()
    previous = read_record(workspace.conversion_manifest_path).get("corpora", {})
    manifest: ConversionManifest = {"corpora": {}}
    is_current = True
    for name, corpus in fetched["corpora"].items():
        files, entries = corpus["labels"], previous.get(name, {})
        metadata = fetched.get("metadata", {}).get(name, {})
        label_map = metadata.get("label_map", {})
        is_remapped = any(entry.get("label_map", {}) != label_map for entry in entries.values())
        if is_remapped or _is_stale(workspace, name, files, entries):
            try:
                entries = _convert_corpus(workspace, name, files, label_map)
            except LineError as error:
                if name not in fetched["optional"]:
                    raise
                logger.warning(f"{name} is optional and will not be run. {error}")
                continue
            is_current = False
        manifest["corpora"][name] = {split: entry | metadata for split, entry in entries.items()}
    write_record(workspace.conversion_manifest_path, manifest)
    if is_current:
        logger.info(f"Skipped: {len(manifest['corpora'])} corpora are up to date.")
    return manifest


def _get_sources(files: dict[str, FetchedFile]) -> dict[str, FetchedFile]:
    """Return the file behind each split. A missing dev split is held out from the training file."""
    return {**files, "dev": files["train"]} if "train" in files and "dev" not in files else files


def _is_stale(
    workspace: Workspace, name: str, files: dict[str, FetchedFile], entries: dict[str, ConvertedSplit]
) -> bool:
    return {split: entry["source"] for split, entry in entries.items()} != _get_sources(files) or not all(
        entry["uner"] == __version__
        and (docbin := workspace.get_docbin_path(name, split)).exists()
        and hash_file(docbin) == entry["sha256"]
        for split, entry in entries.items()
    )


def _convert_corpus(
    workspace: Workspace, name: str, files: dict[str, FetchedFile], label_map: dict[str, str]
) -> dict[str, ConvertedSplit]:
    sources = _get_sources(files)
    splits = {split: read_annotated(workspace.verify_asset(file)) for split, file in files.items()}
    if label_map:
        labels = count_labels(chain.from_iterable(splits.values()))
        if unused := sorted(label_map.keys() - labels):
            logger.warning(
                f"{name}: label_map has {', '.join(unused)}, but the labels are {', '.join(sorted(labels))}."
            )
        splits = {split: apply_label_map(sentences, label_map) for split, sentences in splits.items()}
    if sources != files:
        splits["train"], splits["dev"] = split_train_dev(splits["train"], name)
    entries = {}
    for split, source in sources.items():
        docbin = workspace.get_docbin_path(name, split)
        counts = _write_split(docbin, splits[split])
        entry = {"source": source, "uner": __version__, **counts, "sha256": hash_file(docbin)}
        entries[split] = cast(ConvertedSplit, entry)
    return entries


def _write_split(target: Path, sentences: list[Sentence]) -> dict[str, int]:
    from uner.data.docbin import write_docbin  # spaCy takes seconds to import

    write_docbin(target, sentences)
    counts = count_sentences(sentences)
    logger.info(f"{target}: " + ", ".join(f"{count:,} {name}" for name, count in counts.items()))
    return counts
