"""Batches records, and predicts their entities in this process, in order and in constant memory."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice

from spacy.language import Language

from uner.inference.records import BatchPrediction, InputRecord, PredictedEntity, TaggedBatch
from uner.pipelines import get_span_score, load_pipeline

BATCH_RECORDS = 1000
BATCH_CHARACTERS = 200_000
BATCHES_PER_ZONE = 16  # each memory zone starts with empty vocabulary and tokenizer caches
CHARACTERS_PER_ZONE = 1_000_000


def batch_records(records: Iterable[InputRecord], max_record_count: int) -> Iterator[list[InputRecord]]:
    batch: list[InputRecord] = []
    character_count = 0
    for record in records:
        batch.append(record)
        character_count += len(record.text)
        if len(batch) == max_record_count or character_count >= BATCH_CHARACTERS:
            yield batch
            batch, character_count = [], 0
    if batch:
        yield batch


def predict_locally(batches: Iterator[list[InputRecord]], model: str) -> Iterator[TaggedBatch]:
    nlp = load_pipeline(model)
    for batch in iterate_in_memory_zones(nlp, batches, BATCHES_PER_ZONE):
        yield batch, predict_texts(nlp, [record.text for record in batch])


def predict_texts(nlp: Language, texts: list[str]) -> BatchPrediction:
    return [
        [PredictedEntity(span.start_char, span.end_char, span.label_, get_span_score(span)) for span in doc.ents]
        for doc in nlp.pipe(texts)
    ]


class MemoryZonePredictor:
    """Predicts in a memory zone that is renewed every CHARACTERS_PER_ZONE. Calls must not overlap."""

    def __init__(self, nlp: Language) -> None:
        self._nlp, self._zone, self._remaining_characters = nlp, ExitStack(), 0

    def __call__(self, texts: list[str]) -> BatchPrediction:
        if self._remaining_characters <= 0:
            self._zone.close()
            self._zone.enter_context(self._nlp.memory_zone())
            self._remaining_characters = CHARACTERS_PER_ZONE
        self._remaining_characters -= sum(map(len, texts))
        return predict_texts(self._nlp, texts)


def iterate_in_memory_zones[T](nlp: Language, items: Iterator[T], items_per_zone: int) -> Iterator[T]:
    """A Doc created while processing an item is valid only until the next item is requested."""
    for first in items:
        with nlp.memory_zone():
            yield from chain([first], islice(items, items_per_zone - 1))
