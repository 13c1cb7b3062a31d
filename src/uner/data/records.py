"""Reads annotated JSON or Parquet records. Each record is a document of one sentence."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from uner.data.huggingface import TAGS_KEY, has_tag_ids, read_token_record
from uner.data.label_studio import convert_task, is_task
from uner.data.offsets import SpanRecord, select_utf16_records
from uner.data.sentence import Sentence
from uner.data.spans import SPAN_KEYS, build_sentence, parse_span_record
from uner.data.textfile import TextFile

RECORD_KEYS = ("id", "text", "data", "answer", "annotation_id", "annotations", "tokens", TAGS_KEY, *SPAN_KEYS)


def read_records(
    file: TextFile, records: Iterable[tuple[int, dict[str, Any]]], tag_names: Sequence[str] = ()
) -> Iterator[Sentence]:
    """`records` are (line number, record) pairs. `tag_names` maps integer `ner_tags` to tags."""
    sentences: list[Sentence | None] = []
    span_records: list[SpanRecord] = []
    for line, record in _drop_unannotated_file(file, records):
        if TAGS_KEY in record:
            if has_tag_ids(record) and not tag_names:
                hint = (
                    'Write the tags as strings, such as "B-PER", or save the dataset with Dataset.to_parquet, '
                    "which stores the ClassLabel names"
                )
                file.report_error(line, f"{TAGS_KEY} contains integers, and the file does not name them", hint)
                return
            sentences.append(read_token_record(file, line, record, tag_names))
            continue
        fields = convert_task(file, line, record) if is_task(record) else record
        if fields is not None and (span_record := parse_span_record(file, line, fields)):
            span_records.append(span_record)
    for span_record, is_utf16 in zip(span_records, select_utf16_records(span_records), strict=True):
        sentences.append(build_sentence(file, span_record, is_utf16=is_utf16))
    for sentence in sorted(filter(None, sentences), key=lambda sentence: sentence.line):
        yield replace(sentence, document=f"record-{sentence.line}")


def _drop_unannotated_file(
    file: TextFile, records: Iterable[tuple[int, dict[str, Any]]]
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield `records`, or report one error if none of them has annotations."""
    keys = (*SPAN_KEYS, "annotations", TAGS_KEY)
    pending, is_annotated = [], False
    for line, record in records:
        pending.append((line, record))
        if is_annotated := is_annotated or any(isinstance(record.get(key), list) for key in keys):
            yield from pending
            pending.clear()
    if pending:
        file.report_error(
            pending[0][0], f"no record has a list under any of {', '.join(keys)}", "Export the annotations too"
        )
