"""Aligning gold entities with tokens by character offsets, so that gold and predicted tokens may differ."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import ENT_IOB, IDX, LENGTH
from spacy.tokens import Doc
from spacy.training import Example

from .metrics import Entity, SpanCounts
from .viterbi import Ints, get_begin_tag_id, get_inside_tag_id

IGNORE_INDEX = -1


def get_character_spans(doc: Doc) -> list[Entity]:
    return [Entity(entity.start_char, entity.end_char, entity.label_) for entity in doc.ents]


def align_tags(starts: Sequence[int], ends: Sequence[int], entities: Iterable[Entity], labels: Sequence[str]) -> Ints:
    """Return a tag id for each token, given character offsets. A token that overlaps an entity belongs to it."""
    tag_ids = np.zeros(len(starts), dtype=np.int64)
    for start, end, label in entities:
        if label not in labels:
            raise ValueError(f"The label {label} is not one of this model's: {', '.join(labels)}.")
        first, stop = bisect_right(ends, start), bisect_left(starts, end)
        if first < stop:
            tag_ids[first:stop] = get_inside_tag_id(labels.index(label))
            tag_ids[first] = get_begin_tag_id(labels.index(label))
    return tag_ids


def align_gold_tags(example: Example, token_indices: Sequence[int], labels: Sequence[str]) -> Ints:
    """Return a tag id for each of these predicted tokens, or IGNORE_INDEX where the reference has no annotation."""
    entities, unannotated = _project_reference(example)
    starts, lengths = example.predicted.to_array([IDX, LENGTH]).astype(np.int64)[token_indices].T
    tag_ids = align_tags(starts.tolist(), (starts + lengths).tolist(), entities, labels)
    return np.where(unannotated[starts] & (tag_ids == 0), IGNORE_INDEX, tag_ids)


def score_examples(examples: Iterable[Example], **_: Any) -> dict[str, Any]:
    """Score spans by character offsets. Return the keys that spaCy's commands print."""
    counts = SpanCounts()
    for example in examples:
        entities, unannotated = _project_reference(example)
        predicted = [
            span for span in get_character_spans(example.predicted) if not unannotated[span.start : span.end].any()
        ]
        counts.add(entities, predicted)
    report = counts.compute_scores()
    per_type = {label: scores for label, scores in report["per_tag"].items() if scores["f"] is not None}
    return {**{f"ents_{name}": report["micro"][name] for name in "prf"}, "ents_per_type": per_type}


def _project_reference(example: Example) -> tuple[list[Entity], NDArray[np.bool_]]:
    """Return the gold entities and a mask of unannotated characters, both by offsets in the predicted Doc's text."""
    gold_text, text = example.reference.text, example.predicted.text
    entities, unannotated = get_character_spans(example.reference), np.zeros(len(gold_text), dtype=bool)
    for start, length, iob in example.reference.to_array([IDX, LENGTH, ENT_IOB]).tolist():
        if not iob:
            unannotated[start : start + length] = True
    if text.rstrip() == gold_text.rstrip():
        return entities, unannotated
    # A reference that is built from words without spaces has a space after each word.
    if "".join(text.split()) != "".join(gold_text.split()):
        raise ValueError(f"An example's gold and predicted Docs have different text, near {gold_text[:40]!r}.")
    gold_offsets, offsets = ([i for i, char in enumerate(item) if not char.isspace()] for item in (gold_text, text))
    ranges = [
        (bisect_left(gold_offsets, start), bisect_left(gold_offsets, end), label) for start, end, label in entities
    ]
    projected = np.zeros(len(text), dtype=bool)
    projected[offsets] = unannotated[gold_offsets]
    return [
        Entity(offsets[first], offsets[stop - 1] + 1, label) for first, stop, label in ranges if first < stop
    ], projected
