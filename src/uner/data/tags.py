"""Decodes IOB1, IOB2, BIOES and BILOU tags with one rule, and normalizes labels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from uner.data.blocks import Word
from uner.data.sentence import Sentence, count_labels
from uner.data.textfile import TextFile
from uner.runtime.metrics import UNER_LABELS, Entity

OUTSIDE = ("O", "")
OTH = "OTH"  # in UNER's corpora, a name that is not PER, ORG or LOC and counts as O
KEEP_OTH_COMMENT = "# keep_oth = true"
# \w excludes combining marks, so any other non-ASCII character but whitespace is allowed too.
_TAG = re.compile(r"([BIESLU]) *- *(\w(?:[\w./&:+-]|[^\s\x00-\x7f])*+)", re.IGNORECASE)


@lru_cache(1024)
def parse_tag(tag: str) -> tuple[str, str] | None:
    """Return the prefix and the label, or None if `tag` is invalid."""
    if tag.strip() in ("O", "o", "-"):
        return OUTSIDE
    match = _TAG.fullmatch(unicodedata.normalize("NFC", tag.strip()))
    return (match[1].upper(), match[2].upper() if match[1].islower() else match[2]) if match else None


def decode_entities(file: TextFile, words: Sequence[Word]) -> tuple[Entity, ...]:
    """An I-, E- or L- tag starts an entity if no entity with its label is open."""
    entities: list[Entity] = []
    open_label = ""
    for index, word in enumerate(words):
        if not (parsed := parse_tag(word.tag)):
            file.report_error(
                word.line, f"{word.tag[:40]!r} is not a tag", "Write O, or a prefix and a label, such as B-PER"
            )
        prefix, label = parsed or OUTSIDE
        if prefix in "IEL" and label.upper() == open_label:
            entities[-1] = entities[-1]._replace(end=index + 1)
        elif label:
            entities.append(Entity(index, index + 1, label))
        open_label = label.upper() if prefix in "BI" else ""
    return tuple(entities)


def drop_uner_oth(sentences: list[Sentence]) -> list[Sentence]:
    """Remove OTH entities, unless the sentences have a label that UNER does not define."""
    labels = count_labels(sentences)
    if not {label.upper() for label in labels} <= {*UNER_LABELS, OTH}:
        return sentences
    return map_labels(sentences, {label: None if label.upper() == OTH else label for label in labels})


def normalize_labels(sentences: list[Sentence]) -> list[Sentence]:
    """Convert labels to NFC, and merge those that differ only in case into the most frequent spelling."""
    raw_counts, counts = count_labels(sentences), Counter[str]()
    composed = {label: unicodedata.normalize("NFC", label) for label in raw_counts}
    for label, count in raw_counts.items():
        counts[composed[label]] += count
    by_frequency = sorted(counts, key=lambda label: (counts[label], label.isupper()))
    spellings = {label.upper(): label for label in (*by_frequency, *UNER_LABELS, "MISC")}
    return map_labels(sentences, {label: spellings[composed[label].upper()] for label in raw_counts})


def apply_label_map(sentences: list[Sentence], label_map: dict[str, str]) -> list[Sentence]:
    """Rename labels. One that `label_map` omits becomes O, unless it is PER, ORG, LOC or a value of the map."""
    mapping = {label: label for label in (*UNER_LABELS, *label_map.values())} | label_map
    targets = {label: mapping.get(label, "O") for label in count_labels(sentences)}
    return map_labels(sentences, {label: None if target == "O" else target for label, target in targets.items()})


def map_labels(sentences: list[Sentence], mapping: dict[str, str | None]) -> list[Sentence]:
    """Entities whose label maps to None are removed."""
    if all(old == new for old, new in mapping.items()):
        return sentences

    def map_entities(entities: Iterable[Entity]) -> tuple[Entity, ...]:
        return tuple(Entity(start, end, new) for start, end, old in entities if (new := mapping[old]))

    return [replace(sentence, entities=map_entities(sentence.entities)) for sentence in sentences]
