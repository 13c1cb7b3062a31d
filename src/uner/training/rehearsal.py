"""The unlabelled general text on which a fine-tuned model rehearses its source model's predictions.

A model wrote the text. Each file has one language and a sentence on each line. It names people, places and
organizations, and avoids dates, amounts, products, works and events, which are the usual new labels.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from uner.data.sentence import Sentence
from uner.training.transfer_text import read_transfer_text

GENERAL_TEXT_DIRECTORY = Path(__file__).with_name("general_text")
HELD_OUT_STRIDE = 6  # every sixth sentence measures retention, and is never trained on
_SEGMENTED_LANGUAGES = ("ja", "zh")  # their files have a space between words, which is no part of the text


def read_general_text(*, held_out: bool) -> list[Sentence]:
    """Each file is a document."""
    return [
        replace(sentence, document=path.stem)
        for path in sorted(GENERAL_TEXT_DIRECTORY.glob("*.txt"))
        for line_number, sentence in enumerate(_read_sentences(path), start=1)
        if (line_number % HELD_OUT_STRIDE == 0) == held_out
    ]


def _read_sentences(path: Path) -> list[Sentence]:
    if not path.stem.startswith(_SEGMENTED_LANGUAGES):
        return read_transfer_text(path)
    lines = (tuple(line.split()) for line in path.read_text(encoding="utf-8").splitlines())
    return [Sentence(words, (False,) * len(words), ()) for words in lines]


def exclude_mentions(general: Sequence[Sentence], gold: Sequence[Sentence], labels: Collection[str]) -> list[Sentence]:
    """Omit the `general` sentences that contain the text of a `gold` entity of `labels`, in any case.

    The source model does not know `labels`, so its predictions for these sentences would contradict `gold`.
    """
    mentions = {
        "".join(sentence.words[start:end]).casefold()
        for sentence in gold
        for start, end, label in sentence.entities
        if label in labels
    }
    return [
        sentence
        for sentence in general
        if mentions.isdisjoint(
            "".join(sentence.words[start:end]).casefold()
            for end in range(len(sentence.words) + 1)
            for start in range(end)
        )
    ]
