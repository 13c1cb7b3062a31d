"""Determines whether span offsets count code points, as Python does, or UTF-16 code units, as doccano does."""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from uner.runtime.tokenizer import split_text

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")  # two UTF-16 code units each


class CharacterSpan(NamedTuple):
    start: int
    end: int
    label: str
    text: str | None  # the covered text, if the file stores it


class SpanRecord(NamedTuple):
    line: int
    id: str
    text: str
    spans: list[CharacterSpan]
    is_doccano: bool


def select_utf16_records(records: Sequence[SpanRecord]) -> list[bool]:
    """Return whether each record counts UTF-16 code units.

    A record uses the unit under which its spans fit its text better. On a tie it follows the majority of the other
    records, and then the convention of the tool that exported it.
    """
    votes = [_compare_units(record) for record in records]
    majority = sum(votes)
    return [(vote or majority or record.is_doccano) > 0 for record, vote in zip(records, votes, strict=True)]


def convert_utf16_spans(record: SpanRecord) -> list[CharacterSpan]:
    """Convert offsets to code points. An offset inside a surrogate pair or outside the text becomes -1."""
    if not _ASTRAL.search(record.text):
        return record.spans
    offsets = accumulate((1 + (character > "\uffff") for character in record.text), initial=0)
    indices = {offset: index for index, offset in enumerate(offsets)}
    return [span._replace(start=indices.get(span.start, -1), end=indices.get(span.end, -1)) for span in record.spans]


def get_token_boundaries(text: str) -> set[int]:
    return set(accumulate(map(len, split_text(text)), initial=0))


def matches_span_text(span: CharacterSpan, text: str) -> bool:
    covered = text[span.start : span.end]
    return span.text in (None, covered, covered.replace("\n", "\\n"))  # Label Studio escapes newlines


def _compare_units(record: SpanRecord) -> int:
    """Return 1 if UTF-16 offsets fit better, -1 if code point offsets do, and 0 on a tie."""
    converted = convert_utf16_spans(record)
    if converted == record.spans:
        return 0
    utf16_fit, code_point_fit = (_rate_fit(spans, record.text) for spans in (converted, record.spans))
    return (utf16_fit > code_point_fit) - (utf16_fit < code_point_fit)


def _rate_fit(spans: Sequence[CharacterSpan], text: str) -> tuple[bool, int]:
    """Return whether all spans are valid, and how many cover whole tokens with no surrounding whitespace."""
    if not all(0 <= span.start < span.end <= len(text) and matches_span_text(span, text) for span in spans):
        return False, 0
    boundaries = get_token_boundaries(text)
    return True, sum(
        {start, end} <= boundaries and not (text[start].isspace() or text[end - 1].isspace())
        for start, end, *_ in spans
    )
