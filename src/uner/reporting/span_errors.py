"""Builds the entries of the report's error browser."""

from collections.abc import Iterator
from dataclasses import replace

from uner.data.sentence import Sentence
from uner.evaluation.error_types import find_span_errors
from uner.evaluation.files import get_nonspace_offsets
from uner.runtime.metrics import Entity
from uner.storage import Record

CONTEXT_TOKEN_COUNT = 40


def collect_span_errors(gold_sentences: list[Sentence], predicted_sentences: list[Sentence]) -> Iterator[Record]:
    for pair in zip(gold_sentences, predicted_sentences, strict=True):
        gold, predicted_entities = _align_tokens(*pair)
        for error in find_span_errors(gold.entities, predicted_entities):
            entities = [*error.gold, *error.predicted]
            start = max(min(entities).start - CONTEXT_TOKEN_COUNT, 0)
            stop = min(max(entity.end for entity in entities) + CONTEXT_TOKEN_COUNT, len(gold.words))
            yield {
                "line": gold.get_line_number(min(entities).start),
                "kind": error.kind,
                "tags": sorted({entity.label for entity in entities}),
                "gold": _build_segments(gold, error.gold, start, stop),
                "predicted": _build_segments(gold, error.predicted, start, stop),
            }


def _align_tokens(gold: Sentence, predicted: Sentence) -> tuple[Sentence, tuple[Entity, ...]]:
    """Return `gold` and the predicted entities over one tokenization: characters, if their words differ."""
    if gold.words == predicted.words:
        return gold, predicted.entities
    characters = [
        (character, following.isspace(), gold.get_line_number(index))
        for index, (word, has_space) in enumerate(zip(gold.words, gold.spaces, strict=True))
        for character, following in zip(word, [*word[1:], " " * has_space], strict=True)
        if not character.isspace()
    ]
    words, spaces, lines = zip(*characters, strict=True)
    aligned = replace(gold, words=words, spaces=spaces, lines=lines, entities=tuple(get_nonspace_offsets(gold)))
    return aligned, tuple(get_nonspace_offsets(predicted))


def _build_segments(sentence: Sentence, entities: list[Entity], start: int, stop: int) -> list[tuple[str, str]]:
    """Return words [start, stop) as (text, label) segments. The label is "" outside an entity."""
    segments = [("… " * bool(start), "")]
    for entity in [*entities, Entity(stop, stop, "")]:
        for indices, label in ((range(start, entity.start), ""), (range(entity.start, entity.end), entity.label)):
            if indices:
                segments.append((sentence.get_span_text(indices.start, indices.stop), label))
                segments.append((" " * sentence.spaces[indices[-1]], ""))
        start = entity.end
    return [segment for segment in [*segments, ("…" * (stop < len(sentence.words)), "")] if segment[0]]
