"""Rule-based sentence boundaries, which never split an entity."""

from collections.abc import Iterator
from itertools import compress, count

from spacy.pipeline import Sentencizer
from spacy.tokens import Doc

from .paragraphs import Paragraph
from .patterns import is_abbreviation

_SENTENCIZER = Sentencizer()
_TERMINATORS = frozenset(_SENTENCIZER.punct_chars)
_OPENING_PUNCTUATION = frozenset("「『（《")
_INSIDE = 1  # spaCy's ENT_IOB value


def set_sentence_starts(doc: Doc, paragraphs: list[Paragraph]) -> None:
    """Set `is_sent_start` of each token where it is unset, given `extract_paragraphs(doc)`."""
    is_start = [True] + [False] * (len(doc) - 1) if len(doc) else []
    for previous, index in _find_boundaries(paragraphs):
        token = doc[_include_opening_markup(doc, previous, index)]
        is_start[token.i] = token.ent_iob != _INSIDE
    _SENTENCIZER.set_annotations([doc], [is_start])  # `Token.is_sent_start` scans the whole Doc on each assignment


def _find_boundaries(paragraphs: list[Paragraph]) -> Iterator[tuple[int, int]]:
    """Yield the Doc indices of the two visible tokens around each boundary."""
    previous = None
    for paragraph in paragraphs:
        indices, words = paragraph.token_indices, paragraph.words
        if previous is not None:
            yield previous, indices[0]
        previous = indices[-1]
        for position in paragraph.cell_starts:
            yield indices[position - 1], indices[position]
        if _TERMINATORS.isdisjoint(words):
            continue
        for position in compress(count(), map(_TERMINATORS.__contains__, words)):
            if (start := _find_next_sentence(paragraph, position)) is not None:
                yield indices[start - 1], indices[start]


def _find_next_sentence(paragraph: Paragraph, position: int) -> int | None:
    """Return the position of the word that starts a sentence after the terminator at `position`, if there is one."""
    words, terminator = paragraph.words, paragraph.words[position]
    if terminator == "." and position and is_abbreviation(words[position - 1]):
        return None
    for start in range(position + 1, len(words)):
        if words[start] in _TERMINATORS:
            break
        if paragraph.separators[start]:
            return start
        if words[start][0].isalnum() or words[start] in _OPENING_PUNCTUATION:
            return None if terminator.isascii() else start  # "example.com" is one sentence
    return None


def _include_opening_markup(doc: Doc, previous: int, index: int) -> int:
    """Return the first token after `previous` that follows whitespace, or else `index`."""
    for token in doc[previous + 1 : index] if index > previous + 1 else ():
        before = doc[token.i - 1]
        if (before.whitespace_ or before.text.isspace()) and token.text.strip() and token.text not in _TERMINATORS:
            return token.i
    return index
