"""Writes Parquet. Row groups are spooled to disk, since the schema is unknown until the last record is read."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import batched, groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from types import NoneType
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from uner.inference.records import ArrowRow, ErrorHandler, Fields, InputRecord, PredictedEntity, TaggedRecord
from uner.inference.serialization import format_json, serialize_entities, serialize_records

ROW_GROUP_SIZE = 2048
MAX_LIST_DEPTH = 8
ENTITIES_TYPE = pa.list_(
    pa.struct(
        {"start": pa.int64(), "end": pa.int64(), "label": pa.string(), "text": pa.string(), "score": pa.float64()}
    )
)


def write_parquet(
    records: Iterable[TaggedRecord], path: Path, entities_field: str, error_handler: ErrorHandler
) -> None:
    rows = serialize_records(records, _serialize_row, error_handler)
    entities_column = pa.field(entities_field, ENTITIES_TYPE)
    with TemporaryDirectory(dir=path.parent) as spool_directory:
        spool_paths: list[Path] = []
        schemas: dict[pa.Schema, None] = {}  # an ordered set
        for table in _build_tables(rows, entities_column):
            spool_paths.append(Path(spool_directory, f"{len(spool_paths)}.arrow"))
            schemas[table.schema] = None
            with pa.ipc.new_stream(str(spool_paths[-1]), table.schema) as spool:
                spool.write_table(table)
        schema = (
            next(iter(schemas)) if len(schemas) == 1 else _merge_schemas(list(schemas), spool_paths, entities_column)
        )
        with pq.ParquetWriter(path, schema) as writer:
            for spool_path in spool_paths:
                table = _read_spool(spool_path)
                writer.write_table(pa.table([_cast_column(table, field) for field in schema], schema=schema))
                spool_path.unlink()


def _serialize_row(record: InputRecord, entities: list[PredictedEntity]) -> tuple[Fields, list[dict[str, Any]]]:
    if isinstance(record.fields, dict):
        format_json(record.fields).encode()  # raises ValueError for a lone surrogate or excessive nesting
    return record.fields, serialize_entities(record.text, entities)


def _build_tables(rows: Iterable[tuple[Any, Any]], entities_column: pa.Field) -> Iterator[pa.Table]:
    for schema, same_schema_rows in groupby(rows, lambda row: isinstance(row[0], ArrowRow) and row[0].batch.schema):
        for row_group in batched(same_schema_rows, ROW_GROUP_SIZE, strict=False):
            fields, entities = zip(*row_group, strict=True)
            table = _build_table(fields) if schema is False else _gather_rows(fields)
            yield table.append_column(entities_column, pa.array(entities, ENTITIES_TYPE))


def _gather_rows(rows: Iterable[ArrowRow]) -> pa.Table:
    slices = []
    for _, consecutive in groupby(enumerate(rows), lambda item: (id(item[1].batch), item[1].index - item[0])):
        first, *others = (row for _, row in consecutive)
        slices.append(first.batch.slice(first.index, 1 + len(others)))
    return pa.Table.from_batches(slices)


def _build_table(rows: tuple[dict[str, Any], ...]) -> pa.Table:
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table({name: _build_column([row.get(name) for row in rows]) for name in names})


def _build_column(values: list[Any]) -> pa.Array:
    if _is_homogeneous(values):
        with suppress(pa.ArrowException, OverflowError):  # an integer that int64 or float64 cannot represent
            return pa.array(values)
    return _build_json_column(values)


def _is_homogeneous(values: list[Any]) -> bool:
    """Whether the values are all numbers, all strings, all booleans, or lists of those at one depth."""
    for _ in range(MAX_LIST_DEPTH):
        types = set(map(type, values)) - {NoneType}
        if types != {list}:
            return types <= {int, float} or types in ({str}, {bool})
        values = [item for value in values if value for item in value]
    return False


def _build_json_column(values: list[Any]) -> pa.Array:
    return pa.array([value if isinstance(value, str | None) else format_json(value) for value in values], pa.string())


def _merge_schemas(schemas: list[pa.Schema], spool_paths: list[Path], entities_column: pa.Field) -> pa.Schema:
    """Promote each column's types to one that represents all its values exactly, or else to string."""
    types: dict[str, pa.DataType] = {}
    for field in (field for schema in schemas for field in schema if field.name != entities_column.name):
        types[field.name] = _promote_types(types.get(field.name, pa.null()), field.type)
    for table in map(_read_spool, spool_paths):
        for name in types.keys() & table.column_names:
            try:
                _cast_column(table, pa.field(name, types[name]))
            except pa.ArrowException:
                types[name] = pa.string()
    # pandas metadata records the column types, so it is stale once one is promoted.
    is_metadata_valid = schemas and all(types.get(field.name, field.type) == field.type for field in schemas[0])
    return pa.schema([*types.items(), entities_column], schemas[0].metadata if is_metadata_valid else None)


def _promote_types(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    try:
        return pa.unify_schemas([pa.schema({"": first}), pa.schema({"": second})], promote_options="permissive")[0].type
    except pa.ArrowException:
        return pa.string()


def _read_spool(path: Path) -> pa.Table:
    return pa.ipc.open_stream(path.read_bytes()).read_all()


def _cast_column(table: pa.Table, field: pa.Field) -> pa.Array | pa.ChunkedArray:
    if field.name not in table.column_names:
        return pa.nulls(len(table), field.type)
    column = table[field.name]
    if field.type == pa.string() != column.type and not pa.types.is_temporal(column.type):
        return _build_json_column(column.to_pylist())
    return column.cast(field.type)
