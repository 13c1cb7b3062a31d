"""How often the translations of a sentence have the same number and types of entities."""

from collections.abc import Callable, Hashable
from pathlib import Path
from statistics import fmean

from uner.analysis.stats import compute_label_distribution
from uner.data.reader import read_annotated
from uner.data.sentence import Sentence, count_labels
from uner.data.treebank import match_treebank
from uner.errors import LineError, UnerError
from uner.storage import Record

Labels = dict[Hashable, list[str]]  # sentence id -> sorted entity labels
_COMPARISON_KEYS: dict[str, Callable[[list[str]], object]] = {"number": len, "types": tuple}


def compute_parallel_agreement(
    corpora: dict[str, tuple[Path, Path | None]], *, by_position: bool = False, encoding: str = "utf-8"
) -> Record:
    """`corpora` maps names to (annotated file, treebank). Sentence ids come from the treebank, if there is one."""
    if len(corpora) < 2:
        raise UnerError("Agreement between languages needs at least two files of the same sentences.")
    sentences = {name: read_annotated(labels, encoding=encoding) for name, (labels, _) in corpora.items()}
    labels_by_id = {name: _index_labels(sentences[name], *files, by_position) for name, files in corpora.items()}
    result: Record = {"shares": {name: compute_label_distribution(count_labels(sentences[name])) for name in corpora}}
    result |= {key: {name: {} for name in labels_by_id} for key in ("sentences", *_COMPARISON_KEYS)}
    for name, first in labels_by_id.items():
        for other, second in labels_by_id.items():
            if not (shared := first.keys() & second.keys()):
                raise UnerError(f"{name} and {other} share no sentence id. Pass --treebank, or add --by-position.")
            result["sentences"][name][other] = len(shared)
            for key, get_key in _COMPARISON_KEYS.items():
                result[key][name][other] = fmean(
                    get_key(first[sentence_id]) == get_key(second[sentence_id]) for sentence_id in shared
                )
    result["with_the_others"] = {
        key: {
            name: fmean(fraction for other, fraction in row.items() if other != name)
            for name, row in result[key].items()
        }
        for key in _COMPARISON_KEYS
    }
    return result


def _index_labels(sentences: list[Sentence], path: Path, treebank: Path | None, by_position: bool) -> Labels:
    ids: list[tuple[Sentence, Hashable]]
    if by_position:
        ids = [(sentence, position) for position, sentence in enumerate(sentences)]
    elif treebank:
        ids = [(sentence, match.id) for sentence, match in match_treebank(sentences, treebank)[0]]
    else:
        ids = [(sentence, sentence.id) for sentence in sentences]
    labels: Labels = {}
    for sentence, key in ids:
        if key is None or key in labels:
            raise LineError(
                path, sentence.line, "this sentence has no unique id", "Add a sent_id, or add --by-position"
            )
        labels[key] = sorted(entity.label for entity in sentence.entities)
    return labels
