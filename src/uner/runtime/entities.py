"""Converting the logits of a batch to entities of its Docs."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
from spacy.attrs import ENT_IOB
from spacy.tokens import Doc, Span

from .calibration import PlattScaler
from .edges import find_name_ranges, takes_period
from .korean import NAME_ENDING_BIASES
from .metrics import UNER_LABELS
from .paragraphs import Paragraph, normalize_text
from .viterbi import Bools, Floats, ScoredSpans, decode_spans, get_inside_tag_id

_NAME_ENDINGS = frozenset(NAME_ENDING_BIASES)


class Predictions(NamedTuple):
    paragraphs: list[list[Paragraph]]  # for each Doc
    logits: Floats  # (tokens, tags) for the tokens of all paragraphs


def register_extensions() -> None:
    if not Span.has_extension("score"):
        Span.set_extension("score", default=None)
    if not Span.has_extension("normalized_text"):
        Span.set_extension("normalized_text", getter=_get_normalized_text)


def _get_normalized_text(span: Span) -> str:
    return normalize_text(span.text)


def set_entities(
    docs: list[Doc], predictions: Predictions, labels: Sequence[str], calibration: PlattScaler, threshold: float
) -> None:
    """Add the entities that score at least `threshold` to those that each Doc already has."""
    if not docs:
        return
    doc_offsets = [0, *accumulate(map(len, docs))]
    preset_mask = np.concatenate([doc.to_array(ENT_IOB) for doc in docs]) % 2 == 1  # I is 1 and B is 3
    entities: list[list[Span]] = [[] for _ in docs]
    if any(predictions.paragraphs):
        spans = _decode_batch(predictions, labels, doc_offsets[:-1], preset_mask)
        for doc_index, start, end, label, score in _locate_spans(docs, predictions, spans, labels, calibration):
            if score >= threshold and not (entities[doc_index] and entities[doc_index][-1].end > start):
                entity = Span(docs[doc_index], start, end, label)
                entity._.score = score
                entities[doc_index].append(entity)
    has_preset_entities = preset_mask.any()
    for doc, doc_entities, offset in zip(docs, entities, doc_offsets, strict=False):
        if has_preset_entities and not (is_outside := ~preset_mask[offset : offset + len(doc)]).all():
            for entity in doc_entities:
                is_outside[entity.start : entity.end] = False
            outside = [doc[index : index + 1] for index in np.flatnonzero(is_outside)]
            doc.set_ents(doc_entities, outside=outside, default="unmodified")
        else:
            doc.set_ents(doc_entities)


def _decode_batch(
    predictions: Predictions, labels: Sequence[str], doc_offsets: list[int], preset_mask: Bools
) -> ScoredSpans:
    """Return spans of the concatenated paragraphs that cross no boundary and no preset entity."""
    paragraphs = list(chain.from_iterable(predictions.paragraphs))
    token_counts = [sum(len(paragraph.words) for paragraph in group) for group in predictions.paragraphs]
    offsets = np.repeat(doc_offsets, token_counts)
    starts = offsets + np.fromiter(chain.from_iterable(item.token_indices for item in paragraphs), np.int64)
    boundary_mask = np.fromiter(chain.from_iterable(item.boundary_mask for item in paragraphs), np.bool_)
    boundary_mask[[*accumulate((len(paragraph.words) for paragraph in paragraphs[:-1]), initial=0)]] = True
    is_preset = preset_mask[starts]
    if preset_mask.any():
        stops = offsets + [item.get_token_stop(index) for item in paragraphs for index in range(len(item.words))]
        preset_counts = np.append(0, preset_mask.cumsum())
        is_preset = preset_counts[stops] > preset_counts[starts]
        # A preset entity can lie on tokens that no paragraph contains, such as markup.
        boundary_mask[1:] |= preset_counts[starts[1:]] > preset_counts[starts[:-1]]
    logits = _add_name_ending_biases(predictions.logits, paragraphs, labels)
    return decode_spans(logits, boundary_mask=boundary_mask, preset_entity_mask=is_preset)


def _add_name_ending_biases(logits: Floats, paragraphs: list[Paragraph], labels: Sequence[str]) -> Floats:
    if all(map(_NAME_ENDINGS.isdisjoint, (paragraph.words for paragraph in paragraphs))):
        return logits
    is_inside_name = np.zeros(logits.shape[1])
    is_inside_name[[get_inside_tag_id(index) for index, label in enumerate(labels) if label in UNER_LABELS]] = 1
    biases = [NAME_ENDING_BIASES.get(word, 0.0) for paragraph in paragraphs for word in paragraph.words]
    return logits + np.outer(biases, is_inside_name)


def _locate_spans(
    docs: list[Doc], predictions: Predictions, spans: ScoredSpans, labels: Sequence[str], calibration: PlattScaler
) -> Iterator[tuple[int, int, int, str, float]]:
    """Yield each span's Doc index, token range, label and score. Edge rules apply only to PER, ORG and LOC."""
    paragraphs = [(index, paragraph) for index, group in enumerate(predictions.paragraphs) for paragraph in group]
    offsets = np.cumsum([0, *(len(paragraph.words) for _, paragraph in paragraphs)])
    indices = offsets.searchsorted(spans.starts, side="right") - 1
    starts, ends, scores = (
        spans.starts - offsets[indices],
        spans.ends - offsets[indices],
        calibration(spans.probabilities),
    )
    columns = indices, starts, ends, spans.label_ids, scores
    for index, span_start, span_end, label_id, score in zip(*(column.tolist() for column in columns), strict=True):
        (doc_index, paragraph), is_name = paragraphs[index], labels[label_id] in UNER_LABELS
        words, span = paragraph.words, (span_start, span_end)
        for start, end in find_name_ranges(words, paragraph.separators, *span) if is_name else [span]:
            if start < end:
                stop = paragraph.get_token_stop(end - 1)
                stop += is_name and takes_period(words[end - 1]) and _is_free_period(docs[doc_index], stop)
                yield doc_index, paragraph.token_indices[start], stop, labels[label_id], score


def _is_free_period(doc: Doc, index: int) -> bool:
    """Return whether token `index` is a period that directly follows its predecessor and is in no preset entity."""
    if index == len(doc) or doc[index - 1].whitespace_:
        return False
    return doc[index].text == "." and not doc[index].ent_type and not doc[index].is_sent_start
