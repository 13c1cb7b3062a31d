"""Sizes and label distributions of corpora."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from uner.analysis.published import load_published_figures, parse_corpus_file_name
from uner.data.reader import read_annotated
from uner.data.sentence import count_labels, count_sentences
from uner.storage import Record


def compute_corpus_stats(corpora: dict[str, dict[str, Path]], *, encoding: str = "utf-8") -> Record:
    """`corpora` maps names to files by split. Each difference is the measured count minus the published one."""
    return {name: _describe_corpus(load_published_figures(name), files, encoding) for name, files in corpora.items()}


def group_by_corpus(files: Iterable[Path]) -> dict[str, dict[str, Path]]:
    corpora: dict[str, dict[str, Path]] = {}
    for path in files:
        corpus, split = parse_corpus_file_name(path)
        is_duplicate = split in corpora.get(corpus, {})  # the same file name in another directory
        corpora.setdefault(str(path) if is_duplicate else corpus, {})[split] = path
    return corpora


def compute_label_distribution(labels: Counter[str]) -> dict[str, float]:
    return {label: count / labels.total() for label, count in sorted(labels.items())}


def _describe_corpus(published: Record, files: dict[str, Path], encoding: str) -> Record:
    splits, labels = {}, Counter[str]()
    for split, path in files.items():
        sentences = read_annotated(path, encoding=encoding)
        counts, split_labels = count_sentences(sentences), count_labels(sentences)
        published_counts = published.get("counts", {}).get(split)
        difference = published_counts and {name: count - published_counts[name] for name, count in counts.items()}
        splits[split] = {**counts, "shares": compute_label_distribution(split_labels), "difference": difference}
        labels += split_labels
    has_all_splits = files.keys() == published.get("counts", {}).keys()  # published distributions cover all splits
    return {
        "splits": splits,
        "shares": compute_label_distribution(labels),
        "published_shares": published["shares"] if has_all_splits else None,
    }
