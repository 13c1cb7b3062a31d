"""Formats entities as CSV rows that a spreadsheet does not evaluate."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from uner.inference.records import ErrorHandler, InputRecord, PredictedEntity, TaggedRecord
from uner.inference.serialization import (
    convert_to_json_types,
    format_json,
    get_field_values,
    serialize_entities,
    serialize_records,
)

_ENTITY_KEYS = ("text", "label", "start", "end", "score")
_LEADING_COLUMNS = ("record", *(f"entity_{key}" for key in _ENTITY_KEYS))
_OTHER_FIELDS = "other_fields"
# A spreadsheet whose locale has another delimiter also starts a cell after a semicolon, a tab or a line break.
_FORMULA_START = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=(?:[^\S\t\r\n]|["\x00\ufeff])*+[=+\-@＝＋－＠])')
_NUMBER = re.compile(r"[+-]?[0-9]+(?:\.[0-9]+)?")


def format_csv_lines(records: Iterator[TaggedRecord], text_field: str, error_handler: ErrorHandler) -> Iterator[str]:
    """The first record's fields are columns. Any other field is in the last column, as JSON."""
    field_names: list[str] | None = None

    def format_record(record: InputRecord, entities: list[PredictedEntity]) -> list[str]:
        nonlocal field_names
        fields = {name: value for name, value in get_field_values(record).items() if name != text_field}
        fields, lines = convert_to_json_types(fields), []
        if field_names is None:
            field_names = [name for name in fields if name not in (*_LEADING_COLUMNS, _OTHER_FIELDS)]
            lines.append(_format_row([*_LEADING_COLUMNS, *field_names, _OTHER_FIELDS]))
        cells = [fields.pop(name, None) for name in field_names]
        for entity in serialize_entities(record.text, entities):
            lines.append(_format_row([record.source_location, *map(entity.get, _ENTITY_KEYS), *cells, fields or None]))
        return lines

    yield from chain.from_iterable(serialize_records(records, format_record, error_handler))
    if field_names is None:
        yield _format_row([*_LEADING_COLUMNS, _OTHER_FIELDS])


def _format_row(values: Iterable[Any]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, quoting=csv.QUOTE_STRINGS, lineterminator="").writerow(map(_format_cell, values))
    return buffer.getvalue()


def _format_cell(value: Any) -> Any:
    if isinstance(value, dict | list | bool):
        value = format_json(value)
    return _FORMULA_START.sub("'", value) if isinstance(value, str) and not _NUMBER.fullmatch(value) else value
