"""Reads files with one word per line: UNER, CoNLL-U and CoNLL-2003."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Self

from uner.data.blocks import SentenceBlock, Word, is_conllu_comment, parse_rows, read_blocks, read_unquoted_lines
from uner.data.conllu_words import TAG_KEYS, find_tag_keys, read_conllu_words
from uner.data.sentence import UNNAMED_DOCUMENT, Sentence, find_spaces
from uner.data.tags import KEEP_OTH_COMMENT, decode_entities, drop_uner_oth, parse_tag
from uner.data.textfile import TextFile

UNER_COLUMNS = ("index", "word", "tag", "source_tag", "annotator")
SAMPLE_LINE_COUNT = 1000
_DOCUMENT_START = "-DOCSTART-"
_INDEXED_ROW = re.compile(r"\d[\d.-]*\s")
_METADATA_COMMENT = re.compile(r"# ?(?:newdoc|newpar|[a-z_. ]{2,40}=)")
_SPACES = re.compile(r"[ \t]+")


@dataclass(frozen=True)
class ColumnFormat:
    """The format of the majority of a file's first rows. A row in another format is an error."""

    has_tabs: bool
    has_index: bool
    column_count: int

    @classmethod
    def from_lines(cls, lines: list[str]) -> Self:
        rows = [line for line in lines if line and not line.startswith(("#", _DOCUMENT_START))] or ["word\ttag"]
        has_tabs = 2 * sum("\t" in row for row in rows) >= len(rows)
        column_counts = Counter(len(row.split("\t") if has_tabs else _SPACES.split(row)) for row in rows)
        column_count = column_counts.most_common(1)[0][0]
        has_index = column_count > 2 and 2 * sum(bool(_INDEXED_ROW.match(row)) for row in rows) > len(rows)
        return cls(has_tabs, has_index, column_count)

    @property
    def is_conllu(self) -> bool:
        return self.has_index and self.column_count == 10

    def split_row(self, row: str) -> list[str]:
        return row.split("\t") if self.has_tabs else _SPACES.split(row)

    def is_comment(self, line: str) -> bool:
        if self.has_index:
            return is_conllu_comment(line)
        cells = self.split_row(line)  # "#" and "#tag" are words if the line is a complete row
        return bool(_METADATA_COMMENT.match(line)) or (
            line.startswith("# ") and len(cells) != self.column_count and not parse_tag(cells[-1])
        )


def read_columns(file: TextFile) -> list[Sentence]:
    lines = read_unquoted_lines(file)
    sample = list(islice(lines, SAMPLE_LINE_COUNT))
    sample_lines = [line for _, line in sample]
    column_format = ColumnFormat.from_lines(sample_lines)
    if column_format.column_count < 2:
        file.report_error(
            sample[0][0], "there is only one column", "Separate each word from its tag with a tab or a space"
        )
        return []
    sentences = list(_read_sentences(file, chain(sample, lines), column_format))
    return drop_uner_oth(sentences) if _is_uner_corpus(column_format, sample_lines) else sentences


def _is_uner_corpus(column_format: ColumnFormat, lines: list[str]) -> bool:
    """True for UNER's five columns, unless they hold a model's predictions or start with KEEP_OTH_COMMENT."""
    return (
        column_format.has_index
        and column_format.column_count == len(UNER_COLUMNS)
        and not any(line == KEEP_OTH_COMMENT or "\t-\tmodel:" in line for line in lines)
    )


def _read_sentences(
    file: TextFile, lines: Iterable[tuple[int, str]], column_format: ColumnFormat
) -> Iterator[Sentence]:
    lines = ((line_number, "# newdoc" if line.startswith(_DOCUMENT_START) else line) for line_number, line in lines)
    blocks: Iterable[SentenceBlock] = read_blocks(lines, column_format.is_comment)
    tag_keys: tuple[str, ...] = ()
    if column_format.is_conllu:
        blocks = list(blocks)
        if not (tag_keys := find_tag_keys(blocks)):
            keys = ", ".join(f"{key}=" for key in chain(*TAG_KEYS))
            file.report_error(1, f"no word has any of {keys} in its MISC column", "Use a file with entity tags")
    document, sentence_count = None, 0
    for block in blocks:
        if "newdoc id" in block.comments or "newdoc" in block.comments:
            name = block.comments.get("newdoc id") or f"{UNNAMED_DOCUMENT}{sentence_count + 1}"
            document = name if name != document else f"{name}-{sentence_count + 1}"
        if words := list(_read_words(file, block, column_format, tag_keys)):
            sentence_count += 1
            texts = tuple([word.text for word in words])
            spaces = find_spaces(block.comments.get("text") or "", texts)
            spaces = spaces or (*[word.has_trailing_space for word in words[:-1]], False)
            first, last = words[0].line, words[-1].line
            line_numbers = range(first, last + 1) if last - first < len(words) else tuple(word.line for word in words)
            yield Sentence(
                texts, spaces, decode_entities(file, words), block.comments.get("sent_id"), document, line_numbers
            )


def _read_words(
    file: TextFile, block: SentenceBlock, column_format: ColumnFormat, tag_keys: tuple[str, ...]
) -> Iterator[Word]:
    if not column_format.has_index:
        words = _read_conll_words(file, block, column_format)
    else:
        if not column_format.has_tabs:
            block.rows = [(line, "\t".join(column_format.split_row(row))) for line, row in block.rows]
        words = _check_indices(
            file, read_conllu_words(file, block, tag_keys) if column_format.is_conllu else _read_uner_words(file, block)
        )
    for word in words:
        if word.text:
            yield word
        else:
            file.report_error(word.line, "the word is empty", "Add the word, or remove the line")


def _read_conll_words(file: TextFile, block: SentenceBlock, column_format: ColumnFormat) -> Iterator[Word]:
    for line, row in block.rows:
        cells = column_format.split_row(row)
        if len(cells) == column_format.column_count:
            yield Word(line, cells[0].strip(), cells[-1])
        else:
            cause = f"the row has {len(cells)} columns, expected {column_format.column_count}"
            file.report_error(
                line, cause, "Put the word first and the tag last, and use tabs if a word contains a space"
            )


def _read_uner_words(file: TextFile, block: SentenceBlock) -> Iterator[tuple[str, Word]]:
    for line, row in parse_rows(file, block, UNER_COLUMNS):
        if "tag" not in row or "extra" in row:
            cause = "there are more than 5 columns" if "extra" in row else f"there are only {len(row)} columns"
            file.report_error(line, cause, "Write the index, the word and its tag, then at most two more columns")
        yield row["index"].strip(), Word(line, row["word"].strip(), row.get("tag", "O"))


def _check_indices(file: TextFile, indexed_words: Iterable[tuple[str, Word]]) -> Iterator[Word]:
    expected = 1
    for index, word in indexed_words:
        if index != str(expected):
            cause = f"the word index is {index[:20]!r}, expected {expected}"
            file.report_error(
                word.line, cause, "Index each sentence's words from 1, with a blank line between sentences"
            )
            expected = int(index) if index.isdecimal() and len(index) < 10 else expected
        expected += 1
        yield word
