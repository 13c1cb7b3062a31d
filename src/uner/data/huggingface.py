"""Reads Hugging Face token classification records: `tokens` and `ner_tags`."""

import json
from collections.abc import Sequence
from typing import Any

from uner.data.blocks import Word
from uner.data.sentence import Sentence, find_spaces
from uner.data.tags import decode_entities
from uner.data.textfile import SURROGATE, TextFile

TAGS_KEY = "ner_tags"


def has_tag_ids(record: dict[str, Any]) -> bool:
    return isinstance(record[TAGS_KEY], list) and any(isinstance(tag, int) for tag in record[TAGS_KEY])


def parse_tag_names(metadata: dict[bytes, bytes]) -> list[str]:
    """Return the ClassLabel names that `datasets` stores in a Parquet schema's `metadata`, or []."""
    try:
        feature = json.loads(metadata[b"huggingface"])["info"]["features"][TAGS_KEY]
        return list((feature[0] if isinstance(feature, list) else feature["feature"])["names"])
    except LookupError, TypeError, ValueError:
        return []


def read_token_record(file: TextFile, line: int, record: dict[str, Any], tag_names: Sequence[str]) -> Sentence | None:
    """Return None for an invalid record, and for one without tokens. Spacing comes from `text`, if it matches."""
    tokens, tags, text = record.get("tokens"), record[TAGS_KEY], record.get("text")
    if not (isinstance(tokens, list) and isinstance(tags, list)):
        file.report_error(line, f"tokens and {TAGS_KEY} must both be lists", "Write each as a JSON list")
    elif len(tokens) != len(tags):
        file.report_error(line, f"the record has {len(tokens)} tokens and {len(tags)} tags", "Give each token one tag")
    elif not all(isinstance(token, str) and token and not SURROGATE.search(token) for token in tokens):
        file.report_error(line, "a token is empty or is not a valid Unicode string", "Fix it, or remove it and its tag")
    elif invalid_ids := [tag for tag in tags if isinstance(tag, int) and not 0 <= tag < len(tag_names)]:
        file.report_error(
            line, f"the tag id {invalid_ids[0]} is not in [0, {len(tag_names)})", "Use an annotated split"
        )
    elif tokens:
        tags = [tag_names[tag] if isinstance(tag, int) else tag for tag in tags]
        entities = decode_entities(file, [Word(line, token, str(tag)) for token, tag in zip(tokens, tags, strict=True)])
        spaces = find_spaces(text if isinstance(text, str) else "", tokens) or (*[True] * (len(tokens) - 1), False)
        return Sentence(tuple(tokens), spaces, entities, str(record.get("id", line)), lines=(line,))
    return None
