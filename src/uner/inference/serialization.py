"""Converts fields and entities to JSON."""

import json
import math
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from uner.errors import LineError
from uner.inference.records import ArrowRow, ErrorHandler, InputRecord, PredictedEntity, TaggedRecord

MAX_JSON_DEPTH = 200


def serialize_records[T](
    records: Iterable[TaggedRecord],
    serialize: Callable[[InputRecord, list[PredictedEntity]], T],
    error_handler: ErrorHandler,
) -> Iterator[T]:
    """Apply `serialize`. A record with a value that it cannot convert is reported and skipped."""
    for record, entities in records:
        try:
            yield serialize(record, entities)
        except (ValueError, OverflowError) as error:
            cause = f"the record cannot be converted to the output format ({error})"
            error_handler(LineError(record.source, record.line_number, cause, "Fix or remove the value"))


def serialize_entities(text: str, entities: list[PredictedEntity]) -> list[dict[str, Any]]:
    return [
        {"start": start, "end": end, "label": label, "text": text[start:end], "score": score}
        for start, end, label, score in entities
    ]


def get_field_values(record: InputRecord) -> dict[str, Any]:
    fields = record.fields
    return fields.batch.slice(fields.index, 1).to_pylist()[0] if isinstance(fields, ArrowRow) else fields


def format_json(value: Any, *, ensure_ascii: bool = False) -> str:
    return json.dumps(convert_to_json_types(value), ensure_ascii=ensure_ascii)


def convert_to_json_types(value: Any, remaining_depth: int = MAX_JSON_DEPTH) -> Any:
    """Non-finite floats become null, bytes become Base64, and dates and decimals become strings."""
    if not remaining_depth:
        raise ValueError(f"nesting exceeds {MAX_JSON_DEPTH} levels")
    if isinstance(value, dict):
        return {key: convert_to_json_types(item, remaining_depth - 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [convert_to_json_types(item, remaining_depth - 1) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, bytes):
        return b64encode(value).decode()
    return value if isinstance(value, str | int | float | None) else str(value)
