"""Splits a column file into blocks: the comments and rows of one sentence."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from conllu.parser import parse_comment_line, parse_token_and_metadata

from uner.data.textfile import TextFile

_KEEP_BARE_COMMENTS = {"__fallback__": lambda key, value: (key, value or "")}
# Spreadsheets quote cells that contain a quote, and comments that contain a comma.
_QUOTED_CELL = re.compile(r'(?<![^\t])"((?=#)(?:[^"\t]|"")++|[^"\t]*+(?:""[^"\t]*+)++)"(?![^\t])')
# A quoted tag implies that every cell of the row is quoted.
_QUOTED_TAG = re.compile(r'"\t"(?:O|[BIESLU]-[^"\t]+)"(?![^\t])')
_ANY_QUOTED_CELL = re.compile(r'(?<![^\t])"((?:[^"\t]|"")*+)"(?![^\t])')


@dataclass(slots=True)
class SentenceBlock:
    comments: dict[str, str | None] = field(default_factory=dict)
    rows: list[tuple[int, str]] = field(default_factory=list)  # (line number, row)


class Word(NamedTuple):
    line: int
    text: str
    tag: str
    has_trailing_space: bool = True


def read_unquoted_lines(file: TextFile) -> Iterator[tuple[int, str]]:
    """Yield each line, stripped and without spreadsheet quoting."""
    for line_number, line in file.read_lines():
        line = line.strip()
        if '"' in line:
            pattern = _ANY_QUOTED_CELL if _QUOTED_TAG.search(line) else _QUOTED_CELL
            line = pattern.sub(lambda cell: cell[1].replace('""', '"'), line)
        yield line_number, line


def is_conllu_comment(line: str) -> bool:
    return line[0] == "#" and "\t" not in line.partition("=")[0]


def read_blocks(
    lines: Iterable[tuple[int, str]], is_comment: Callable[[str], bool] = is_conllu_comment
) -> Iterator[SentenceBlock]:
    block = SentenceBlock()
    for line_number, line in lines:
        if line and not (line[0] == "#" and is_comment(line)):
            block.rows.append((line_number, line))
            continue
        if block.rows:
            yield block
            block = SentenceBlock()
        if line:
            block.comments.update(parse_comment_line(line, _KEEP_BARE_COMMENTS))  # type: ignore[arg-type]
    if block.rows:
        yield block


def parse_rows(file: TextFile, block: SentenceBlock, columns: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the line number and cells of each indexed row. A cell beyond `columns` has the key "extra"."""
    rows = {}
    for line_number, row in block.rows:
        if "\t" not in row:
            file.report_error(line_number, f"there are no tabs in {row[:40]!r}", "Separate the columns with tabs")
        elif row[0] == "#":
            file.report_error(line_number, "a row starts with #", "Start each row with the word index")
        else:
            rows[line_number] = row
    if rows:
        yield from zip(rows, parse_token_and_metadata("\n".join(rows.values()), [*columns, "extra"]), strict=True)
