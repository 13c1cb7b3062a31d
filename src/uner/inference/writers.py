"""Writes tagged records in each output format."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from itertools import chain
from pathlib import Path

import spacy
import typer
from spacy import displacy
from spacy.language import Language
from spacy.tokens import Doc, DocBin, Span

from uner.data.docbin import split_doc
from uner.data.iob2 import format_iob2_lines
from uner.inference.csv_writer import format_csv_lines
from uner.inference.records import ErrorHandler, InputRecord, PredictedEntity, TaggedRecord, TaggingOptions
from uner.inference.serialization import format_json, get_field_values, serialize_entities, serialize_records
from uner.inference.stream import iterate_in_memory_zones
from uner.pipelines import find_pipeline
from uner.runtime.paragraphs import extract_paragraphs
from uner.runtime.sentences import set_sentence_starts

BINARY_FORMATS = ("parquet", "spacy")
RECORDS_PER_ZONE = 256
LABEL_COLORS = {"PER": "magenta", "ORG": "cyan", "LOC": "green"}
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass
class RecordWriter:
    model: str
    options: TaggingOptions
    error_handler: ErrorHandler

    def write_file(self, records: Iterator[TaggedRecord], path: Path) -> None:
        if self.options.output_format == "parquet":
            from uner.inference.parquet_writer import write_parquet

            write_parquet(records, path, self.options.entities_field, self.error_handler)
        elif self.options.output_format == "spacy":
            self._write_docbin(records, path)
        else:
            with path.open("wb") as file:
                if self.options.output_format == "csv":
                    file.write(codecs.BOM_UTF8)  # Excel otherwise assumes a legacy encoding
                file.writelines(self.encode_lines(records))

    def encode_lines(self, records: Iterator[TaggedRecord]) -> Iterator[bytes]:
        format_lines = {
            "jsonl": self._format_json_lines,
            "csv": self._format_csv_lines,
            "iob2": self._format_iob2_lines,
            "html": _format_html_lines,
            "terminal": _format_terminal_lines,
        }[self.options.output_format or "jsonl"]
        # Only a lone surrogate cannot be encoded, and its backslash escape is valid JSON.
        return (f"{line}\n".encode(errors="backslashreplace") for line in format_lines(records))

    def _format_json_lines(self, records: Iterator[TaggedRecord]) -> Iterator[str]:
        def format_record(record: InputRecord, entities: list[PredictedEntity]) -> str:
            entity_fields = {self.options.entities_field: serialize_entities(record.text, entities)}
            return format_json(get_field_values(record) | entity_fields)

        return serialize_records(records, format_record, self.error_handler)

    def _format_csv_lines(self, records: Iterator[TaggedRecord]) -> Iterator[str]:
        return format_csv_lines(records, self.options.text_field, self.error_handler)

    def _format_iob2_lines(self, records: Iterator[TaggedRecord]) -> Iterator[str]:
        def format_record(record: InputRecord, entities: list[PredictedEntity]) -> Iterator[str]:
            doc = self._build_doc(record, entities)
            set_sentence_starts(doc, extract_paragraphs(doc))
            location = record.source_location
            sentences = enumerate(split_doc(doc, document=location), start=1)
            return format_iob2_lines(
                (replace(sentence, id=f"{location}-{position}") for position, sentence in sentences),
                annotator=f"model:{Path(self.model).name}",
            )

        records = iterate_in_memory_zones(self._tokenizer_pipeline, records, RECORDS_PER_ZONE)
        return chain.from_iterable(serialize_records(records, format_record, self.error_handler))

    def _write_docbin(self, records: Iterator[TaggedRecord], path: Path) -> None:
        def build_doc_with_fields(record: InputRecord, entities: list[PredictedEntity]) -> Doc:
            doc = self._build_doc(record, entities)
            for span, entity in zip(doc.ents, entities, strict=True):
                span._.score = entity.score
            fields = {key: value for key, value in get_field_values(record).items() if key != self.options.text_field}
            doc.user_data["fields"] = format_json(fields, ensure_ascii=True)
            return doc

        if not Span.has_extension("score"):  # the component may not be loaded in this process
            Span.set_extension("score", default=None)
        records = iterate_in_memory_zones(self._tokenizer_pipeline, records, RECORDS_PER_ZONE)
        docbin = DocBin(attrs=["ORTH", "ENT_IOB", "ENT_TYPE"], store_user_data=True)
        for doc in serialize_records(records, build_doc_with_fields, self.error_handler):
            docbin.add(doc)
        docbin.to_disk(path)

    @cached_property
    def _tokenizer_pipeline(self) -> Language:
        directory = find_pipeline(self.model)
        return spacy.load(directory, exclude=spacy.util.load_config(directory / "config.cfg")["nlp"]["pipeline"])

    def _build_doc(self, record: InputRecord, entities: list[PredictedEntity]) -> Doc:
        doc = self._tokenizer_pipeline.make_doc(record.text)
        spans = [span for start, end, label, _ in entities if (span := doc.char_span(start, end, label))]
        if len(spans) < len(entities):
            raise ValueError("an entity is not aligned with the tokenizer's tokens")
        doc.set_ents(spans)
        return doc


def _format_html_lines(records: Iterable[TaggedRecord]) -> Iterator[str]:
    yield '<!DOCTYPE html>\n<meta charset="utf-8">\n<title>Entities</title>'
    yield "<style>body { font-family: sans-serif; margin: 2em } .entities { unicode-bidi: plaintext }</style>"
    for record, entities in records:
        # displaCy escapes the text, but not the labels.
        spans = [{"start": start, "end": end, "label": escape(label)} for start, end, label, _ in entities]
        markup = displacy.render({"text": record.text, "ents": spans}, style="ent", manual=True, jupyter=False)
        yield f"<h4>{escape(record.source_location)}</h4>\n{markup}"


def _format_terminal_lines(records: Iterable[TaggedRecord]) -> Iterator[str]:
    for record, entities in records:
        segments, offset = [], 0
        for start, end, label, _ in entities:
            mention = _replace_control_characters(f"[{record.text[start:end]} {label}]")
            segments.append(_replace_control_characters(record.text[offset:start]))
            segments.append(typer.style(mention, fg=LABEL_COLORS.get(label, "yellow"), bold=True))
            offset = end
        yield "".join([*segments, _replace_control_characters(record.text[offset:])])


def _replace_control_characters(text: str) -> str:
    """Prevent the terminal from interpreting escape sequences in the input."""
    return _CONTROL_CHARACTER.sub("\ufffd", text.replace("\r\n", "\n"))
