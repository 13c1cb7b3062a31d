"""Reads and validates the records of each input."""

from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile
from pathlib import Path
from urllib.parse import unquote

from uner.data.textfile import STDIN, SURROGATE, TextFile, get_format_suffix
from uner.inference.csv_reader import read_csv
from uner.inference.inputs import INPUT_FORMATS, Input
from uner.inference.records import (
    MAX_TEXT_CHARACTERS,
    ArrowRow,
    ErrorHandler,
    Fields,
    InputRecord,
    NumberedFields,
    TaggingOptions,
)

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def read_records(
    inputs: Sequence[Input], options: TaggingOptions, error_handler: ErrorHandler
) -> Iterator[InputRecord]:
    """Yield the valid records, and pass an error for each invalid one to `error_handler`."""
    for position, source in enumerate(inputs, start=1):
        file = TextFile(source if isinstance(source, Path) else Path("argument"), options.encoding, error_handler)
        rows = _read_file(file, options) if isinstance(source, Path) else [(position, {options.text_field: source})]
        try:
            for line_number, fields in rows:
                if record := _build_record(file, line_number, fields, options):
                    yield record
        except OSError as error:
            file.report_error(1, f"the file cannot be read ({error.strerror or error})", "Fix or remove this input")


def _read_file(file: TextFile, options: TaggingOptions) -> NumberedFields:
    input_format = options.input_format or INPUT_FORMATS.get(get_format_suffix(file.path), "text")
    if input_format == "text":
        return _read_text(file, options.text_field, options.split or ("line" if file.path == STDIN else "file"))
    partitions = _parse_hive_partitions(file.path)
    if input_format == "parquet":
        from uner.inference.parquet_reader import read_parquet

        return read_parquet(file, options, partitions)
    rows = file.read_json_objects() if input_format == "jsonl" else read_csv(file, options.text_field, options.quoting)
    return ((line_number, partitions | fields) for line_number, fields in rows)


def _parse_hive_partitions(path: Path) -> dict[str, str | None]:
    """Return {"year": "2024", "lang": "de"} for "data/year=2024/lang=de/part-0.parquet"."""
    names = list(takewhile(lambda name: "=" in name, reversed(path.parent.parts)))
    pairs = (map(unquote, name.split("=", 1)) for name in reversed(names))
    return {key: None if value == _HIVE_NULL else value for key, value in pairs}


def _build_record(file: TextFile, line_number: int, fields: Fields, options: TaggingOptions) -> InputRecord | None:
    text_field, entities_field = options.text_field, options.entities_field
    try:
        text = fields.batch[text_field][fields.index].as_py() if isinstance(fields, ArrowRow) else fields[text_field]
    except KeyError:
        file.report_error(line_number, f"the record has no field {text_field!r}", "Pass its name as --text-field")
        return None
    except (ValueError, OverflowError) as error:
        file.report_error(
            line_number, f"the field {text_field!r} cannot be decoded ({error})", "Store it as UTF-8 text"
        )
        return None
    text = "" if text is None else text
    if not isinstance(text, str):
        cause, hint = f"the field {text_field!r} has type {type(text).__name__}", "Pass a string field as --text-field"
    elif len(text) > MAX_TEXT_CHARACTERS:
        cause, hint = f"the text exceeds {MAX_TEXT_CHARACTERS:,} characters", "Split it, as --split does for text files"
    elif not text.isascii() and SURROGATE.search(text):
        cause, hint = "the text is not valid Unicode", "Remove its lone surrogates"
    elif isinstance(fields, dict) and entities_field in fields:
        cause, hint = f"the field {entities_field!r} already exists", "Pass another --entities-field"
    else:
        return InputRecord(_get_source_name(file), line_number, text, fields)
    file.report_error(line_number, cause, hint)
    return None


def _get_source_name(file: TextFile) -> str:
    """Escape the bytes of a file name that are not UTF-8."""
    return file.name.encode(errors="backslashreplace").decode()


def _read_text(file: TextFile, text_field: str, split: str) -> NumberedFields:
    """A text with an unreadable line is skipped, since its offsets would be wrong."""

    def get_group_key(numbered_line: tuple[int, str | None]) -> int:
        line_number, line = numbered_line
        return {"file": True, "line": line_number, "paragraph": line is None or bool(line.strip())}[split]

    for is_text, group in groupby(file.read_all_lines(), get_group_key):
        lines, first_line_number, length, is_readable = [], 0, 0, True
        for line_number, line in group:
            first_line_number, is_readable = first_line_number or line_number, is_readable and line is not None
            if line and length <= MAX_TEXT_CHARACTERS + 2:  # still over the limit once "\r\n" is stripped
                lines.append(line)
                length += len(line)
        if is_text and is_readable:
            text = "".join(lines) if split == "file" else "".join(lines).rstrip("\r\n")
            yield first_line_number, {"source": _get_source_name(file), "line": first_line_number, text_field: text}
