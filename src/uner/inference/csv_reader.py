"""Reads records from CSV and TSV."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from uner.data.textfile import MAX_LINE_CHARACTERS, STDIN, TextFile, get_format_suffix
from uner.inference.records import Quoting

type NumberedLines = Iterator[tuple[int, str | None]]

DELIMITERS = ",;\t|"
MAX_HEADER_LINE_NUMBER = 100
_DELIMITER_DIRECTIVE = re.compile(r'"?sep=(.)', re.IGNORECASE)  # Excel's


@dataclass(frozen=True)
class Header:
    line_number: int
    delimiter: str
    names: list[str]
    has_padding: bool  # a space follows each delimiter


def read_csv(file: TextFile, text_field: str, quoting: Quoting | None) -> Iterator[tuple[int, dict[str, str]]]:
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    lines = file.read_all_lines()
    if not (header := _read_header(file, lines, text_field)):
        return
    names = [name or f"column {position}" for position, name in enumerate(header.names, start=1)]
    if not check_unique_columns(file, header.line_number, names):
        return
    if not quoting and header.delimiter == "\t" and _is_unquoted(file, header):
        quoting = "none"
    for line_number, cells in _read_rows(file, lines, header, quoting):
        if len(names) == 1:
            cells = cells or [""]  # Excel writes the empty cell of a single column as a blank line
        elif not any(map(str.strip, cells)):
            continue
        if len(cells) >= len(names) and not any(cells[len(names) :]):
            yield line_number, dict(zip(names, cells, strict=False))
        else:
            cause = f"the row has {len(cells)} cells, and the header has {len(names)}"
            file.report_error(line_number, cause, f"Quote each cell that contains {header.delimiter!r}")


def check_unique_columns(file: TextFile, line_number: int, names: Sequence[str]) -> bool:
    if duplicates := [name for index, name in enumerate(names) if name in names[:index]]:
        file.report_error(line_number, f"more than one column is named {duplicates[0]!r}", "Rename them")
    return not duplicates


def _read_header(file: TextFile, lines: NumberedLines, text_field: str) -> Header | None:
    """Find the first row that contains `text_field` and has more cells than every title row above it."""
    # The first delimiter is the one chosen for a single column.
    delimiters = "\t" + DELIMITERS if get_format_suffix(file.path) == ".tsv" else DELIMITERS
    title_lines: list[str] = []
    for line_number, line in islice(lines, MAX_HEADER_LINE_NUMBER):
        if line is None:
            return None  # already reported
        if directive := _DELIMITER_DIRECTIVE.match(line):
            delimiters = directive[1]
            continue
        for delimiter in delimiters:
            names = _parse_names(line, delimiter)
            if text_field not in names:
                names = [text_field if name.lower() == text_field.lower() else name for name in names]
            if text_field in names and all(
                sum(map(bool, _parse_names(title, delimiter))) < len(names) for title in title_lines
            ):
                has_padding = 0 < line.count(delimiter) == line.count(f"{delimiter} ")
                return Header(line_number, delimiter, names, has_padding)
        title_lines.append(line)
    file.report_error(1, f"the header has no column {text_field!r}", "Pass the text column's name as --text-field")
    return None


def _parse_names(line: str, delimiter: str) -> list[str]:
    return [name.strip() for name in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _parse_row(lines: Iterable[str], header: Header, quoting: Quoting | None) -> list[str] | None:
    reader = csv.reader(
        lines,
        delimiter=header.delimiter,
        quoting=csv.QUOTE_NONE if quoting == "none" else csv.QUOTE_MINIMAL,
        skipinitialspace=header.has_padding,
        strict=True,
    )
    return next(reader, None)


def _is_complete_row(line: str, header: Header) -> bool:
    """Whether the line has one cell for each column when quotation marks are literal."""
    return line.count(header.delimiter) == len(header.names) - 1


def _is_unquoted(file: TextFile, header: Header) -> bool:
    """Whether every line is a complete row, and at least one is invalid under CSV quoting."""
    if len(header.names) == 1 or file.path == STDIN or not file.path.is_file():  # a pipe can be read only once
        return False
    has_invalid_quoting = False
    for line_number, line in replace(file, error_handler=lambda error: None).read_lines():
        if line_number > header.line_number and line.strip():
            if not _is_complete_row(line, header):
                return False
            try:
                _parse_row([line], header, "csv")
            except csv.Error:
                has_invalid_quoting = True
    return has_invalid_quoting


def _read_rows(
    file: TextFile, lines: NumberedLines, header: Header, quoting: Quoting | None
) -> Iterator[tuple[int, list[str]]]:
    """After an invalid row, parsing restarts at its second line, so that an unclosed quote loses only one row."""
    retry_lines: deque[tuple[int, str | None]] = deque()
    consumed_lines: list[tuple[int, str | None]] = []
    may_be_unquoted = not quoting and header.delimiter == "\t"

    def consume_lines() -> Iterator[str]:
        while numbered_line := retry_lines.popleft() if retry_lines else next(lines, None):
            consumed_lines.append(numbered_line)
            yield numbered_line[1] or "\n"

    while True:
        consumed_lines.clear()
        try:
            cells = _parse_row(consume_lines(), header, quoting)
            row_lines = [line for _, line in consumed_lines if line and line.strip()]
            if may_be_unquoted and len(row_lines) > 1 and all(_is_complete_row(line, header) for line in row_lines):
                raise csv.Error(f"{len(row_lines)} lines are either one row or {len(row_lines)} rows")
        except csv.Error as error:
            hint = "Pass --quoting none if quotation marks are literal, or --quoting csv if they enclose cells"
            file.report_error(consumed_lines[0][0], f"the row's quoting is invalid or ambiguous ({error})", hint)
            retry_lines.extendleft(reversed(consumed_lines[1:]))
            continue
        if cells is None:
            return
        if all(line is not None for _, line in consumed_lines):
            yield consumed_lines[0][0], cells
