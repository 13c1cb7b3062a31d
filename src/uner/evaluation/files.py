"""Scores a file of predictions against a gold file."""

from collections.abc import Sequence
from itertools import accumulate, zip_longest
from pathlib import Path

from uner.data.reader import is_record_file, read_annotated
from uner.data.sentence import Sentence, count_labels
from uner.data.tags import map_labels
from uner.errors import LineError
from uner.evaluation.bootstrap import BootstrapScorer
from uner.runtime.metrics import Entity
from uner.storage import Record, StrPath

_HINT = "Predictions must keep the gold file's sentences and words, in order"


def score_files(gold_path: StrPath, predicted_path: StrPath, *, encoding: str = "utf-8") -> Record:
    return drop_histograms(score_sentences(*read_aligned(Path(gold_path), Path(predicted_path), encoding=encoding)))


def read_aligned(gold_path: Path, *predicted_paths: Path, encoding: str = "utf-8") -> list[list[Sentence]]:
    """Read the gold file and then the predictions, which must contain the same sentences."""
    gold, *predictions = (
        [
            stripped
            for sentence in read_annotated(path, encoding=encoding)
            if (stripped := sentence.remove_whitespace_tokens())
        ]
        for path in (gold_path, *predicted_paths)
    )
    for predicted, path in zip(predictions, predicted_paths, strict=True):
        _check_sentences(gold, predicted, gold_path, path)
    return [gold, *(_match_label_spelling(predicted, gold) for predicted in predictions)]


def _match_label_spelling(predicted: list[Sentence], gold: list[Sentence]) -> list[Sentence]:
    """Use the gold spelling of labels that differ only in case, or in the "_" that IOB2 writes for a space."""

    def get_key(label: str) -> str:
        return "_".join(label.upper().split())

    gold_labels = count_labels(gold)
    spellings = {get_key(label): label for label in gold_labels}
    labels = count_labels(predicted).keys()
    respelled = {label: spellings.get(get_key(label), label) for label in labels - gold_labels.keys()}
    return map_labels(predicted, {label: respelled.get(label, label) for label in labels})


def _check_sentences(gold: list[Sentence], predicted: list[Sentence], gold_path: Path, predicted_path: Path) -> None:
    # Records are tokenized on reading, so their text is compared instead of their words.
    compares_words = not (is_record_file(gold_path) or is_record_file(predicted_path))
    for gold_sentence, predicted_sentence in zip_longest(gold, predicted):
        if predicted_sentence is None:
            line = predicted[-1].lines[-1] if predicted else 1
            raise LineError(
                predicted_path, line, f"the file ends here, but {gold_path}:{gold_sentence.line} continues", _HINT
            )
        if gold_sentence is None:
            raise LineError(
                predicted_path, predicted_sentence.line, f"this sentence comes after the end of {gold_path}", _HINT
            )
        if compares_words:
            _check_words(gold_sentence, predicted_sentence, gold_path, predicted_path)
        elif "".join(gold_sentence.text.split()) != "".join(predicted_sentence.text.split()):
            raise LineError(
                predicted_path,
                predicted_sentence.line,
                f"the text differs from {gold_path}:{gold_sentence.line}",
                _HINT,
            )


def score_sentences(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> Record:
    scorer = BootstrapScorer()
    for gold_sentence, predicted_sentence in zip(gold, predicted, strict=True):
        scorer.add(get_nonspace_offsets(gold_sentence), get_nonspace_offsets(predicted_sentence))
    return scorer.compute_scores()


def drop_histograms(report: Record) -> Record:
    return {key: value for key, value in report.items() if key != "by_sentence"}


def get_nonspace_offsets(sentence: Sentence) -> list[Entity]:
    """Return the entities with offsets that count non-whitespace characters, which no tokenization changes."""
    offsets = [0, *accumulate(len("".join(word.split())) for word in sentence.words)] if sentence.entities else []
    return [Entity(offsets[start], offsets[end], label) for start, end, label in sentence.entities]


def _check_words(gold_sentence: Sentence, predicted_sentence: Sentence, gold_path: Path, path: Path) -> None:
    for index, pair in enumerate(zip_longest(predicted_sentence.words, gold_sentence.words)):
        if pair[0] != pair[1]:
            actual, expected = ("the sentence's end" if word is None else repr(word) for word in pair)
            cause = f"found {actual} where {gold_path}:{gold_sentence.get_line_number(index)} has {expected}"
            raise LineError(path, predicted_sentence.get_line_number(index), cause, _HINT)
