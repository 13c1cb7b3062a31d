"""Reads records from Parquet."""

import pyarrow as pa
import pyarrow.parquet as pq

from uner.data.textfile import TextFile
from uner.inference.csv_reader import check_unique_columns
from uner.inference.records import ArrowRow, NumberedFields, TaggingOptions

READ_BATCH_ROWS = 256
READ_BUFFER_BYTES = 1 << 20


def read_parquet(file: TextFile, options: TaggingOptions, partitions: dict[str, str | None]) -> NumberedFields:
    """`partitions` are appended as constant columns, unless the file has columns with their names."""
    row_count = 0
    try:
        # By default, pyarrow retains every row group that it has read, and reads each column chunk whole.
        with pq.ParquetFile(file.path, pre_buffer=False, buffer_size=READ_BUFFER_BYTES) as parquet_file:
            names = parquet_file.schema_arrow.names
            if not _check_columns(file, names, options):
                return
            constants = {key: pa.scalar(value, pa.string()) for key, value in partitions.items() if key not in names}
            for batch in parquet_file.iter_batches(READ_BATCH_ROWS):
                for name, value in constants.items():
                    batch = batch.append_column(name, pa.repeat(value, len(batch)))
                for index in range(len(batch)):
                    row_count += 1
                    yield row_count, ArrowRow(batch, index)
    except pa.ArrowException as error:
        file.report_error(
            row_count + 1, f"the Parquet data is invalid from this row on ({error})", "Export the file again"
        )


def _check_columns(file: TextFile, names: list[str], options: TaggingOptions) -> bool:
    if options.text_field not in names:
        file.report_error(
            1, f"there is no column {options.text_field!r}", "Pass the text column's name as --text-field"
        )
    elif options.entities_field in names:
        file.report_error(1, f"the column {options.entities_field!r} already exists", "Pass another --entities-field")
    else:
        return check_unique_columns(file, 1, names)
    return False
