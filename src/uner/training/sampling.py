"""Sampling and augmentation of the training sentences. The same seed gives the same epoch."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from random import Random
from typing import NamedTuple

from uner.data.detokenization import detokenize_sentence
from uner.data.sentence import Sentence, group_by_document
from uner.runtime.metrics import Entity
from uner.runtime.paragraphs import SENTENCE_TERMINATORS
from uner.runtime.viterbi import Floats

LONG_SENTENCE_WORDS = 320
CHUNK_SENTENCES = 16  # consecutive sentences that stay together when an epoch is shuffled


@dataclass(frozen=True, slots=True)
class ModelLabelledSentence(Sentence):
    """Its entities and its `logits`, of shape (words, tags), are a teacher's. It is never tokenized again."""

    logits: Floats = field(kw_only=True, compare=False)


@dataclass(frozen=True)
class TrainingCorpus:
    language: str
    sentences: list[Sentence]
    sampling_rate: float | None = None  # how often an epoch contains it; None to derive that from its size

    @cached_property
    def word_count(self) -> int:
        return sum(len(sentence.words) for sentence in self.sentences)


class SentenceChunk(NamedTuple):
    """Consecutive sentences of one document."""

    sentences: list[Sentence]
    is_raw_text: bool  # tokenized by the pipeline, and not given as gold tokens
    without_context: bool = False  # each sentence is a separate input


class AugmentationRates(NamedTuple):
    """The fraction of chunks that get each form. `upper_case` is a fraction of sentences."""

    raw_text: float
    without_context: float
    lower_case: float
    upper_case: float


def compute_sampling_rates(corpora: Sequence[TrainingCorpus], balance: float) -> list[float]:
    """Return how often an epoch contains each corpus, if its share is proportional to its size ** `balance`."""
    sizes = [corpus.word_count for corpus in corpora if corpus.sampling_rate is None]
    scale = sum(sizes) / sum(size**balance for size in sizes)
    return [corpus.sampling_rate or scale * corpus.word_count ** (balance - 1) for corpus in corpora]


def split_long_sentence(sentence: Sentence) -> Iterator[Sentence]:
    """Split a text that is stored as one sentence, so that it fits in a step. No entity is split."""
    if len(sentence.words) <= LONG_SENTENCE_WORDS:
        yield sentence
        return
    inside = {index for start, end, _ in sentence.entities for index in range(start + 1, end)}
    start = 0
    for end, word in enumerate(sentence.words, start=1):
        is_break = word in SENTENCE_TERMINATORS or word in "!?！？" or end - start >= LONG_SENTENCE_WORDS // 4
        if end == len(sentence.words) or (is_break and end not in inside):
            entities = sentence.entities[
                bisect_left(sentence.entities, (start,)) : bisect_left(sentence.entities, (end,))
            ]
            shifted = tuple(Entity(entity.start - start, entity.end - start, entity.label) for entity in entities)
            spaces = (*sentence.spaces[start : end - 1], False)
            yield replace(sentence, words=sentence.words[start:end], spaces=spaces, entities=shifted)
            start = end


def chunk_documents(sentences: list[Sentence], *, length: int, shift: int = 0) -> Iterator[list[Sentence]]:
    for document in group_by_document(sentences):
        first = -shift if len(document) > length else 0
        for start in range(first, len(document), length):
            yield document[max(start, 0) : start + length]


def sample_epoch(corpora: Sequence[TrainingCorpus], *, balance: float, rng: Random) -> list[tuple[int, list[Sentence]]]:
    """Return shuffled chunks of sentences, each with the index of its corpus."""
    chunks = []
    for index, (corpus, rate) in enumerate(zip(corpora, compute_sampling_rates(corpora, balance), strict=True)):
        for sentences in chunk_documents(
            corpus.sentences, length=CHUNK_SENTENCES, shift=rng.randrange(CHUNK_SENTENCES)
        ):
            chunks += [(index, sentences)] * int(rate + rng.random())
    rng.shuffle(chunks)
    return chunks


def augment_chunk(sentences: list[Sentence], language: str, rates: AugmentationRates, rng: Random) -> SentenceChunk:
    if is_raw_text := rng.random() < rates.raw_text and not isinstance(sentences[0], ModelLabelledSentence):
        sentences = [detokenize_sentence(sentence, language) for sentence in sentences]
    if rng.random() < rates.lower_case:
        sentences = [replace(sentence, words=tuple(map(str.lower, sentence.words))) for sentence in sentences]
    else:  # an upper-case paragraph is read in lower case, so only headlines among other sentences need examples
        sentences = [_uppercase_sentence(item) if rng.random() < rates.upper_case else item for item in sentences]
    return SentenceChunk(sentences, is_raw_text, without_context=rng.random() < rates.without_context)


def _uppercase_sentence(sentence: Sentence) -> Sentence:
    return replace(sentence, words=tuple(map(str.upper, sentence.words)))
