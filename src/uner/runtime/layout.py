"""Distinguishing the separators of lines and table cells from the line breaks of hard-wrapped prose."""

import re

from .patterns import BULLET, CELL_SEPARATOR, ENTITY_BOUNDARY, HIDDEN, NEWLINE, PARAGRAPH_SEPARATOR, UNSPACED

# Widths are in columns. Prose is wrapped within this range, or narrower if nearby lines start in lower case.
MIN_WRAP_WIDTH, MIN_NARROW_WRAP_WIDTH, MAX_WRAP_WIDTH = 48, 24, 160
MIN_LINE_FILL = 0.75  # relative to the widest nearby line; allows for proportional fonts
NEARBY_LINE_COUNT = 3  # on each side

_LINE_END = re.compile(rf"({NEWLINE}|{PARAGRAPH_SEPARATOR})")
_TABLE_ROW = re.compile(r"^\||[^\s.!?:] {3,}+\S|\S *+\t")
_NARROW_GAP = re.compile(r"[^\s.!?:]  (?=\S)")
_CELL_GAP = re.compile(r"\t| {2,}+")
_ITEM_START = re.compile(rf"(?:[{BULLET}]|\d{{1,3}}[.)]|From:|To:|Cc:|Date:|Sent:|Subject:)\s")
_FIRST_WORD = re.compile(rf"[^\s{UNSPACED}]*+")
_LOWERCASE_START = re.compile(r"[^\W\d_]++,? ")
_WIDE_CHARACTER = re.compile(r"[\u3000-\u9fff\uac00-\ud7a3\uff01-\uff60]")


def mark_cells(text: str) -> str:
    """Overwrite each gap between cells, and each line break that wrapping does not explain, with CELL_SEPARATOR."""
    parts = _LINE_END.split(text)  # lines at even indices, and their terminators at odd ones
    lines = [line.replace(HIDDEN, "").strip().strip(ENTITY_BOUNDARY) for line in parts[::2]]
    widths = [len(line) + (0 if line.isascii() else len(_WIDE_CHARACTER.findall(line))) for line in lines]
    is_row = [("\t" in line or "  " in line or line[:1] == "|") and _is_table_row(line) for line in lines]
    for index, line in enumerate(lines):
        if is_row[index]:
            row = parts[2 * index].replace("|", CELL_SEPARATOR) if line[0] == "|" else parts[2 * index]
            parts[2 * index] = _CELL_GAP.sub(lambda gap: CELL_SEPARATOR * len(gap[0]), row)
        is_line_break = index and line and lines[index - 1] and parts[2 * index - 1] != PARAGRAPH_SEPARATOR
        if is_line_break and (is_row[index - 1] or is_row[index] or not _is_wrapped(lines, widths, index - 1)):
            parts[2 * index - 1] = CELL_SEPARATOR * len(parts[2 * index - 1])
    return "".join(parts)


def _is_table_row(line: str) -> bool:
    """Gaps of two spaces also occur in justified prose, where a third of the words or more are in lower case."""
    if _TABLE_ROW.search(line):
        return True
    words = line.split()
    return len(_NARROW_GAP.findall(line)) >= 2 and 3 * sum(map(str.islower, words)) < len(words)


def _is_wrapped(lines: list[str], widths: list[int], index: int) -> bool:
    """Return whether line `index` ends because the first word of the next line did not fit."""
    next_line, nearby = lines[index + 1], slice(max(index - NEARBY_LINE_COUNT, 0), index + NEARBY_LINE_COUNT + 1)
    if widths[index] > MAX_WRAP_WIDTH or _ITEM_START.match(next_line):
        return False
    required_width = widths[index] + 1 + _FIRST_WORD.match(next_line).end()  # type: ignore[union-attr]
    if required_width < MIN_LINE_FILL * max(width for width in widths[nearby] if width <= MAX_WRAP_WIDTH):
        return False
    if widths[index] >= MIN_NARROW_WRAP_WIDTH and required_width >= MIN_WRAP_WIDTH:
        return True
    lowercase_count = sum(line[:1].islower() and bool(_LOWERCASE_START.match(line)) for line in lines[nearby])
    return required_width >= MIN_NARROW_WRAP_WIDTH and lowercase_count >= 2
