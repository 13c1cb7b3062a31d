"""Reads records with character spans, as Prodigy, doccano, Label Studio and `uner tag` write them."""

from bisect import bisect_left
from itertools import pairwise
from typing import Any

from uner.data.offsets import CharacterSpan, SpanRecord, convert_utf16_spans, get_token_boundaries, matches_span_text
from uner.data.sentence import Sentence
from uner.data.textfile import SURROGATE, TextFile
from uner.runtime.metrics import Entity

SPAN_KEYS = ("spans", "entities", "label", "labels")


def parse_span_record(file: TextFile, line: int, record: dict[str, Any]) -> SpanRecord | None:
    """Return None for an invalid record, and for one that Prodigy marks as rejected or ignored."""
    if record.get("answer") in ("reject", "ignore"):
        return None
    text = record.get("text", record.get("data"))
    lists = {key: record[key] for key in SPAN_KEYS if isinstance(record.get(key), list)}
    # Prodigy and Label Studio's JSON-MIN omit the key from a reviewed record that has no entities.
    is_reviewed = record.get("answer") == "accept" or record.get("annotation_id") is not None
    if not isinstance(text, str) or SURROGATE.search(text):
        file.report_error(line, 'the record has no "text" that is valid Unicode', 'Put the text under "text"')
    elif key := next((key for key in SPAN_KEYS if _is_malformed_span_list(key, record.get(key))), None):
        file.report_error(line, f"{key!r} is {record[key]!r:.40}, not a list", "Write the spans as a JSON list")
    elif not (lists or is_reviewed):
        file.report_error(
            line, "the record has no list of spans", 'Write "spans": [] if it has no entities, or remove it'
        )
    elif sum(map(bool, lists.values())) > 1:
        file.report_error(line, f"the record has spans under more than one of {', '.join(SPAN_KEYS)}", "Keep one list")
    else:
        key, values = max(lists.items(), key=lambda item: len(item[1]), default=("", []))
        spans = [span for value in values for span in _parse_span(file, line, value)]
        is_doccano = "id" in record and any(
            "start_offset" in value if isinstance(value, dict) else key in ("label", "labels") for value in values
        )
        return SpanRecord(line, str(record.get("id", line)), text, spans, is_doccano)
    return None


def _is_malformed_span_list(key: str, value: Any) -> bool:
    """A scalar under "label" or "labels" is a document category, and is ignored."""
    if value is None or isinstance(value, list):
        return False
    return key in ("spans", "entities") or str(value).lstrip().startswith(("[", "{"))


def _parse_span(file: TextFile, line: int, value: Any) -> list[CharacterSpan]:
    """Return one span for each label of `value`."""
    match value:
        case [start, end, label]:
            labels, text = [label], None
        case dict():
            start, end = (value.get(key, value.get(f"{key}_offset")) for key in ("start", "end"))
            labels, text = value.get("labels") or [value.get("label")], value.get("text")
        case _:
            start, end, labels, text = None, None, [], None
    # A data frame writes 4 as 4.0.
    has_offsets = all(type(offset) in (int, float) and offset.is_integer() for offset in (start, end))
    if has_offsets and isinstance(labels, list) and all(map(_is_label, labels)):
        return [CharacterSpan(int(start), int(end), label.strip(), text) for label in labels]
    file.report_error(line, f"{value!s:.60} is not a span", "Give a start, an end and a label")
    return []


def _is_label(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip()) and not SURROGATE.search(value)


def build_sentence(file: TextFile, record: SpanRecord, *, is_utf16: bool) -> Sentence | None:
    """Tokenize as the pipeline does, and also at entity boundaries. Return None for a blank text."""
    entities = _validate_spans(file, record, convert_utf16_spans(record) if is_utf16 else record.spans)
    if not (text := record.text.rstrip()):
        return None
    boundaries = sorted(get_token_boundaries(text).union(*(entity[:2] for entity in entities)))
    words: list[str] = []
    spaces: list[bool] = []
    starts: list[int] = []
    for start, end in pairwise(boundaries):
        if text[start:end] == " " and words and not spaces[-1]:
            spaces[-1] = True
        else:
            words.append(text[start:end])
            spaces.append(False)
            starts.append(start)
    entities = [Entity(bisect_left(starts, start), bisect_left(starts, end), label) for start, end, label in entities]
    return Sentence(tuple(words), tuple(spaces), tuple(entities), record.id, lines=(record.line,))


def _validate_spans(file: TextFile, record: SpanRecord, spans: list[CharacterSpan]) -> list[Entity]:
    """Return sorted, disjoint entities without surrounding whitespace. `spans` are `record.spans` in code points."""
    entities = set()
    for span, original in zip(spans, record.spans, strict=True):
        text, name = record.text[span.start : span.end], f"the span {original.start}-{original.end}"
        if not 0 <= span.start < span.end <= len(record.text) or not text.strip():
            cause = f"{name} covers no words of this text of {len(record.text)} characters"
            file.report_error(record.line, cause, "Count characters from 0, with an exclusive end")
        elif not matches_span_text(span, record.text):
            file.report_error(record.line, f"{name} covers {text[:40]!r}, not its text", "Fix its offsets")
        else:
            entities.add(Entity(span.end - len(text.lstrip()), span.start + len(text.rstrip()), span.label))
    disjoint: list[Entity] = []
    for entity in sorted(entities):
        if disjoint and entity.start < disjoint[-1].end:
            cause = f"the spans {disjoint[-1].start}-{disjoint[-1].end} and {entity.start}-{entity.end} overlap"
            file.report_error(record.line, cause, "Keep one, since a word has one tag")
        else:
            disjoint.append(entity)
    return disjoint
