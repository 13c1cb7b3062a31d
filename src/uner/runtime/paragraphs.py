"""Splitting tokenized text into the plain paragraphs that the encoder reads.

Markup, emoji, invisible characters, the kind of whitespace and a paragraph's trailing period are removed. The cells
of a list or table are joined with commas.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, compress, pairwise

from spacy.attrs import IDX, LENGTH, ORTH, SENT_START, SPACY
from spacy.tokens import Doc

from .layout import mark_cells
from .markup import is_plain_text, overwrite_markup, split_visible
from .patterns import (
    CELL_SEPARATOR,
    ENTITY_BOUNDARY,
    HIDDEN,
    KATAKANA_WORD,
    NEWLINE,
    PARAGRAPH_SEPARATOR,
    UNSPACED,
    is_abbreviation,
)
from .tokenizer import find_token_offsets

MAX_TOKEN_CHARACTERS = 64  # a token's tag is read from its first piece, so a longer token only displaces context
MIN_UPPERCASE_LETTERS = 12  # fewer are more likely acronyms than an upper-case text
SENTENCE_TERMINATORS = {".", "。", "।", "۔"}
GOLD_SENTENCES_KEY = "uner_gold_sentences"  # in `Doc.user_data`: no entity crosses a boundary, even after an initial

_BLANK_LINE = re.compile(rf"{NEWLINE}(?:(?![\r\n\x85\u2028])[\s{HIDDEN}])*+{NEWLINE}|{PARAGRAPH_SEPARATOR}")
_NON_SPACE = re.compile(r"(\S+)")
_WORD_BEFORE_PERIOD = re.compile(r"(\w+)\.$")
_TWO_LETTERS = re.compile(rf"[^\W_{UNSPACED}]{{2}}")
_UNSPACED = re.compile(rf"[{UNSPACED}]")
_UNSPACED_WORD = re.compile(rf"(?!{KATAKANA_WORD}$)(?=\w)[{UNSPACED}]\W*+[{UNSPACED}](?<=\w)")
_UNSPACED_OR_ITS_PUNCTUATION = re.compile(rf"[{UNSPACED}\u3001-\u303f\uff01-\uff65·]")


@dataclass(slots=True)
class Paragraph:
    """Parallel lists with one item for each token that has visible text."""

    token_indices: list[int]  # in the Doc
    words: list[str]
    separators: list[str]  # the encoder's input before each word: "", " " or ", "
    boundary_mask: list[bool]  # True where no entity continues into the token
    cell_starts: Sequence[int] = ()  # the indices of the words that follow a cell separator
    token_stops: list[int] | None = None  # set if a word can cover several tokens of the Doc

    def get_token_stop(self, index: int) -> int:
        """Return the Doc index after word `index`."""
        return self.token_stops[index] if self.token_stops else self.token_indices[index] + 1

    def render_text(self) -> tuple[str, list[int]]:
        """Return the encoder's input text, and each token's start offset in it."""
        words, separators = self.words, self.separators
        alphabetic = list(filter(str.isalpha, words))
        uppercase_count = sum(map(len, filter(str.isupper, alphabetic)))
        if uppercase_count >= MIN_UPPERCASE_LETTERS and uppercase_count >= 0.9 * sum(map(len, alphabetic)):
            words = [word.lower() for word in words]  # upper case carries no signal here, and splits into rare pieces
        # Segmented words of a script without spaces show where entities can end. Single characters do not.
        if _UNSPACED.search("".join(words)) and any(len(word) > 1 and _UNSPACED_WORD.match(word) for word in words):
            is_unspaced = [bool(_UNSPACED.match(word)) for word in words]
            separators = [
                separator or " " * (current and previous and word.isalnum())
                for separator, word, (previous, current) in zip(
                    separators, words, pairwise([False, *is_unspaced]), strict=True
                )
            ]
        parts = [separator + word for separator, word in zip(separators, words, strict=True)]
        return "".join(parts), [end - len(word) for end, word in zip(accumulate(map(len, parts)), words, strict=True)]


def extract_paragraphs(doc: Doc) -> list[Paragraph]:
    orths, spaces, starts, lengths, flags = doc.to_array([ORTH, SPACY, IDX, LENGTH, SENT_START]).T.tolist()
    ends = [start + length for start, length in zip(starts, lengths, strict=True)]
    strings, sentence_starts = doc.vocab.strings, [flag == 1 for flag in flags]
    # `Doc.text` is slower, since it builds a Token for each word.
    text = "".join([strings[orth] + " " if space else strings[orth] for orth, space in zip(orths, spaces, strict=True)])
    if sentence_starts.count(True) > 1 and not doc.user_data.get(GOLD_SENTENCES_KEY):
        for index in compress(range(1, len(starts)), sentence_starts[1:]):
            sentence_starts[index] = not _may_continue_name(text, ends[index - 1])
    if _TWO_LETTERS.search(text) and all(
        end - start == 1 or text[start].isspace() for start, end in zip(starts, ends, strict=True)
    ):
        return _split_character_tokens(text, starts, sentence_starts)
    return split_paragraphs(text, starts, ends, sentence_starts)


def _may_continue_name(text: str, offset: int) -> bool:
    """Return whether the period before `offset` can be inside a name, as in "Av. de Roma" and "Dagbladet.no"."""
    if not (match := _WORD_BEFORE_PERIOD.search(text[max(offset - 8, 0) : offset])):
        return False
    word = match[1]
    return is_abbreviation(word) or (len(word) <= 3 and word.istitle()) or text[offset : offset + 1].isalnum()


def _split_character_tokens(text: str, token_starts: list[int], sentence_starts: list[bool]) -> list[Paragraph]:
    """Read a Doc that has a token for each letter, as `spacy.blank("zh")` makes, by the words of uner's tokenizer."""
    starts, ends = find_token_offsets(text)
    token_indices = [bisect_right(token_starts, start) - 1 for start in starts]
    paragraphs = split_paragraphs(text, starts, ends, [sentence_starts[index] for index in token_indices])
    for paragraph in paragraphs:
        paragraph.token_stops = [bisect_left(token_starts, ends[index]) for index in paragraph.token_indices]
        paragraph.token_indices = [token_indices[index] for index in paragraph.token_indices]
    return paragraphs


def normalize_text(text: str) -> str:
    """Return `text` in NFC, without markup, quote prefixes and invisible characters, and with single spaces."""
    runs = _NON_SPACE.split(overwrite_markup(f" {text}"))  # the space keeps the start from being a line start
    words, gaps = runs[1::2], runs[:-1:2]
    parts: list[str] = []
    for _, word, gap, _ in _clean_tokens(words, gaps, [False] * len(words), max_length=len(text)):
        parts += _get_separator(gap, parts[-1], word) if parts else "", word
    return "".join(parts)


def split_paragraphs(text: str, starts: list[int], ends: list[int], sentence_starts: list[bool]) -> list[Paragraph]:
    """Split `text`, given each token's character offsets and whether it starts a sentence."""
    if not (is_plain := is_plain_text(text)):
        text = mark_cells(overwrite_markup(text))
    words = [text[start:end] for start, end in zip(starts, ends, strict=True)]
    gaps = [text[end:start] for end, start in zip([0, *ends], starts, strict=False)]  # the text before each token
    token_indices, boundary_mask = list(range(len(words))), sentence_starts
    breaks: list[int] = []
    cell_starts: list[int] = []
    if not is_plain or " " in "".join(words) or max(map(len, words), default=0) > MAX_TOKEN_CHARACTERS:
        if not (tokens := list(_clean_tokens(words, gaps, sentence_starts))):
            return []
        token_indices, words, gaps, boundary_mask = map(list, zip(*tokens, strict=True))
        starts = [starts[index] for index in token_indices]
        layout_indices = [index for index, gap in enumerate(gaps) if gap not in ("", " ")]
        breaks = [index for index in layout_indices if _BLANK_LINE.search(gaps[index])]
        cell_starts = [index for index in layout_indices if CELL_SEPARATOR in gaps[index]]
    separators = [""] + [
        gap if gap == " " else _get_separator(gap, previous, word) if gap else _separate_subwords(text, start)
        for gap, previous, word, start in zip(gaps[1:], words, words[1:], starts[1:], strict=False)
    ]
    paragraphs = []
    for first, stop in pairwise([0, *breaks, len(words)]):
        if stop > first and words[stop - 1] in SENTENCE_TERMINATORS:
            stop -= 1
        if stop > first:
            separators[first] = ""
            columns = token_indices, words, separators, boundary_mask
            paragraphs.append(Paragraph(*[column[first:stop] for column in columns]))  # type: ignore[arg-type]
            if indices := cell_starts[bisect_right(cell_starts, first) : bisect_left(cell_starts, stop)]:
                paragraphs[-1].cell_starts = [index - first for index in indices]
    return paragraphs


def _clean_tokens(
    words: Sequence[str], gaps: Sequence[str], sentence_starts: Sequence[bool], max_length: int = MAX_TOKEN_CHARACTERS
) -> Iterator[tuple[int, str, str, bool]]:
    """Yield the index, visible text, preceding gap and boundary flag of each token that has visible text."""
    pending_gap: list[str] = []
    is_boundary = False
    for index, (word, gap, is_sentence_start) in enumerate(zip(words, gaps, sentence_starts, strict=True)):
        prefix, word, suffix = ("", word, "") if word.isalnum() else split_visible(word)
        pending_gap += gap, prefix
        is_boundary |= is_sentence_start
        if word:
            gap = "".join(pending_gap)
            word = unicodedata.normalize("NFC", word[: 4 * max_length])[:max_length]
            yield index, word, gap, is_boundary or ENTITY_BOUNDARY in gap or CELL_SEPARATOR in gap
            pending_gap, is_boundary = [suffix], False


def _separate_subwords(text: str, offset: int) -> str:
    """Where tokens split one orthographic word at `offset`, as in Arabizi's "w|rabi", the pieces must split too."""
    characters = text[offset - 1 : offset + 1]
    return " " if characters.isalnum() and not _UNSPACED.search(characters) else ""


def _get_separator(gap: str, left: str, right: str) -> str:
    if CELL_SEPARATOR in gap:
        return ", " if left[-1].isalnum() and right[0].isalnum() else " "
    if _UNSPACED_OR_ITS_PUNCTUATION.match(left[-1]) and _UNSPACED_OR_ITS_PUNCTUATION.match(right):
        return " " * (" " in gap and not re.search(NEWLINE, gap))  # these scripts wrap lines inside words
    return " " * (any(map(str.isspace, gap)) or (ENTITY_BOUNDARY in gap and left[-1].isalnum() and right[0].isalnum()))
