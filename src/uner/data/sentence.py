"""The annotated sentence that every reader returns."""

import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise

from uner.runtime.metrics import Entity

UNNAMED_DOCUMENT = "document-"
_BREAKS_TO_SPACES = str.maketrans("\t\r\n", "   ")


@dataclass(frozen=True, slots=True)
class Sentence:
    words: tuple[str, ...]
    spaces: tuple[bool, ...]  # after each word; the last is False
    entities: tuple[Entity, ...]  # word offsets
    id: str | None = None
    document: str | None = None  # None if the file marks no documents
    lines: Sequence[int] = (0,)  # each word's line number, or the one number of its record or Doc

    @property
    def line(self) -> int:
        return self.lines[0]

    def get_line_number(self, word_index: int) -> int:
        return self.lines[min(word_index, len(self.lines) - 1)]

    @property
    def text(self) -> str:
        return "".join([word + " " * space for word, space in zip(self.words, self.spaces, strict=True)])

    def get_span_text(self, start: int, end: int) -> str:
        return replace(self, words=self.words[start:end], spaces=(*self.spaces[start : end - 1], False)).text

    @property
    def has_document_name(self) -> bool:
        """False if there is no document, or if the reader generated its name."""
        return bool(self.document) and not str(self.document).startswith(UNNAMED_DOCUMENT)

    @property
    def has_trailing_space(self) -> bool:
        """Whether running text has a space between this sentence and the next."""
        last = self.words[-1][-1]
        return not last.isspace() and unicodedata.east_asian_width(last) not in ("W", "F")

    def remove_whitespace_tokens(self) -> Sentence | None:
        """Remove whitespace tokens, which column files cannot represent. Return None if no token remains."""
        words = [word.strip().translate(_BREAKS_TO_SPACES) for word in self.words]
        indices = [index for index, word in enumerate(words) if word]
        if not indices:
            return None
        spaces = [self.spaces[index] or next_index > index + 1 for index, next_index in pairwise(indices)]
        shifted = [
            Entity(bisect_left(indices, start), bisect_left(indices, end), label) for start, end, label in self.entities
        ]
        entities = tuple(entity for entity in shifted if entity.end > entity.start)
        return replace(self, words=tuple(filter(None, words)), spaces=(*spaces, False), entities=entities)


def group_by_document(sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
    """Group consecutive sentences by document. Sentences without a document form one group."""
    for _, group in groupby(sentences, lambda sentence: sentence.document):
        yield list(group)


def group_by_stored_document(sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
    """Like `group_by_document`, but each sentence without a document is its own group."""
    for document in group_by_document(sentences):
        yield from [document] if document[0].document else ([sentence] for sentence in document)


def count_sentences(sentences: Sequence[Sentence]) -> dict[str, int]:
    return {
        "sentences": len(sentences),
        "words": sum(len(sentence.words) for sentence in sentences),
        "entities": sum(len(sentence.entities) for sentence in sentences),
    }


def count_labels(sentences: Iterable[Sentence]) -> Counter[str]:
    return Counter(entity.label for sentence in sentences for entity in sentence.entities)


def find_spaces(text: str, words: Sequence[str]) -> tuple[bool, ...] | None:
    """Return `Sentence.spaces` for `words` as `text` spaces them, or None if `text` does not match."""
    if not (starts := find_word_starts(text, words)):
        return None
    return *[start + len(word) < end for word, start, end in zip(words, starts, starts[1:], strict=False)], False


def find_word_starts(text: str, words: Sequence[str]) -> list[int] | None:
    """Return each word's character offset, or None if `text` is not exactly `words` and whitespace."""
    starts, position = [], 0
    for word in words:
        start = text.find(word, position)
        if start < 0 or (start > position and not text[position:start].isspace()):
            return None
        starts.append(start)
        position = start + len(word)
    return None if text[position:].strip() else starts


def compute_word_offsets(sentences: Sequence[Sentence]) -> list[int]:
    """Return the index of each sentence's first word in the concatenated sentences."""
    return [0, *accumulate(len(sentence.words) for sentence in sentences[:-1])]
