"""Splitting an epoch's sentences into chunks that each fill about one window."""

from collections.abc import Iterator
from functools import cached_property
from itertools import batched, count, islice
from math import ceil
from random import Random
from typing import NamedTuple

from uner.data.sentence import Sentence
from uner.runtime.windows import WindowEncoder
from uner.training.features import featurize_chunks
from uner.training.sampling import (
    AugmentationRates,
    ModelLabelledSentence,
    SentenceChunk,
    TrainingCorpus,
    augment_chunk,
    sample_epoch,
)

WINDOW_FILL = 0.94  # piece counts are estimates, and a chunk that overflows becomes two windows
POOL_CHUNKS = 256  # chunks that are featurized and shuffled together


class SamplingOptions(NamedTuple):
    """`uner.TrainCorpus.v1` describes these."""

    seed: int
    balance: float
    rates: AugmentationRates
    entity_free: float
    batch_pieces: int
    batch_sentences: int


class Pool(NamedTuple):
    """A part of an epoch, before augmentation."""

    seed: str
    chunks: tuple[tuple[int, list[Sentence]], ...]  # each with the index of its corpus


class ChunkSampler:
    """Samples pools of chunks, augments them, and splits them to fit a window by their estimated piece counts."""

    def __init__(
        self, corpora: list[TrainingCorpus], labels: list[str], options: SamplingOptions, encoder: WindowEncoder
    ) -> None:
        self.corpora, self.labels, self.options, self.encoder = corpora, labels, options, encoder
        self.has_transfer_text = any(isinstance(corpus.sentences[0], ModelLabelledSentence) for corpus in corpora)
        self._pieces_per_character = [
            [self._measure_pieces_per_character(corpus, is_raw_text) for is_raw_text in (False, True)]
            for corpus in corpora
        ]

    def _measure_pieces_per_character(self, corpus: TrainingCorpus, is_raw_text: bool) -> float:
        sample = corpus.sentences[:: ceil(len(corpus.sentences) / 100)]
        chunks = [SentenceChunk([sentence], is_raw_text) for sentence in sample]
        windows = featurize_chunks(chunks, self.labels, self.encoder)
        special_count = self.encoder.size - self.encoder.max_content_length - 1  # less the removed trailing period
        return sum(len(item.window.piece_ids) - special_count for item in windows) / sum(map(_count_characters, sample))

    def iter_pools(self) -> Iterator[Pool]:
        for epoch in count():
            chunks = sample_epoch(
                self.corpora, balance=self.options.balance, rng=Random(f"{self.options.seed}/{epoch}")
            )
            pool_size = ceil(len(chunks) / ceil(len(chunks) / POOL_CHUNKS)) if chunks else 1
            for index, pool in enumerate(batched(chunks, pool_size, strict=False)):
                yield Pool(f"{self.options.seed}/{epoch}/{index}", pool)

    def sample_chunks(self, pool: Pool) -> list[tuple[SentenceChunk, float]]:
        """Return shuffled chunks, each with the estimated fraction of a batch that it takes."""
        rng = Random(pool.seed)
        chunks = [item for item in self._split_pool(pool, rng) if rng.random() < self._get_keep_probability(item[0])]
        rng.shuffle(chunks)
        return chunks

    @cached_property
    def epoch_steps(self) -> float:
        """The estimated number of steps in an epoch."""
        pools = list(islice(self.iter_pools(), 4))
        chunks = [item for pool in pools for item in self._split_pool(pool, Random(pool.seed))]
        sampled_word_count = sum(len(s.words) for pool in pools for _, sentences in pool.chunks for s in sentences)
        step_count = sum(fraction * self._get_keep_probability(chunk) for chunk, fraction in chunks)
        epoch_word_count = sum(corpus.word_count * (corpus.sampling_rate or 1) for corpus in self.corpora)
        return step_count * epoch_word_count / sampled_word_count

    def _get_keep_probability(self, chunk: SentenceChunk) -> float:
        return 1.0 if any(sentence.entities for sentence in chunk.sentences) else self.options.entity_free

    def _split_pool(self, pool: Pool, rng: Random) -> Iterator[tuple[SentenceChunk, float]]:
        options, capacity = self.options, WINDOW_FILL * self.encoder.max_content_length
        for corpus_index, sentences in pool.chunks:
            chunk = augment_chunk(sentences, self.corpora[corpus_index].language, options.rates, rng)
            ratio = self._pieces_per_character[corpus_index][chunk.is_raw_text]
            groups: list[list[Sentence]] = []
            lengths: list[float] = []
            for sentence in chunk.sentences:
                length = ratio * _count_characters(sentence)
                if not groups or chunk.without_context or lengths[-1] + length > capacity:
                    groups.append([])
                    lengths.append(self.encoder.size - self.encoder.max_content_length)
                groups[-1].append(sentence)
                lengths[-1] += length
            for group, length in zip(groups, lengths, strict=True):
                fraction = 1 / options.batch_sentences if options.batch_sentences else length / options.batch_pieces
                yield SentenceChunk(group, chunk.is_raw_text), min(fraction, 1)


def _count_characters(sentence: Sentence) -> int:
    return sum(map(len, sentence.words)) + len(sentence.words)
