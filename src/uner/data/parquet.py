"""Reads annotated records from Parquet."""

import pyarrow
import pyarrow.parquet

from uner.data.huggingface import parse_tag_names
from uner.data.records import RECORD_KEYS, read_records
from uner.data.sentence import Sentence
from uner.data.textfile import TextFile


def read_parquet(file: TextFile) -> list[Sentence]:
    """Errors give the 1-based row index as their line number."""
    try:
        with pyarrow.parquet.ParquetFile(file.path) as parquet_file:
            schema = parquet_file.schema_arrow
            rows = parquet_file.read([name for name in schema.names if name in RECORD_KEYS]).to_pylist()
    except (pyarrow.ArrowException, UnicodeError) as error:
        file.report_error(1, f"the file is not valid Parquet ({error})", "Write it again")
        return []
    return list(read_records(file, enumerate(rows, start=1), parse_tag_names(schema.metadata or {})))
