"""The configs' corpus readers. Unlike `spacy.Corpus`, they retain gold tokens, and group sentences into windows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import count, groupby, islice, takewhile
from math import ceil

from spacy.language import Language
from spacy.training import Example
from spacy.util import registry

from uner.data.detokenization import detokenize_sentence
from uner.data.docbin import make_doc
from uner.data.sentence import Sentence
from uner.runtime.component import TransformerEntityRecognizer, get_recognizer
from uner.training.chunks import ChunkSampler, SamplingOptions
from uner.training.files import read_corpora
from uner.training.sampling import (
    AugmentationRates,
    TrainingCorpus,
    chunk_documents,
    compute_sampling_rates,
)

DEV_CHUNK_SENTENCES = 8
_BATCH_KEY = "uner.batch"
_EPOCH_SEED_STRIDE = 2**32  # exceeds any system.seed


def make_example(nlp: Language, sentences: list[Sentence], *, is_raw_text: bool) -> Example:
    reference = make_doc(nlp.vocab, sentences)
    predicted = nlp.make_doc(reference.text) if is_raw_text else make_doc(nlp.vocab, sentences, annotated=False)
    return Example(predicted, reference)


@registry.readers("uner.TrainCorpus.v1")
class TrainCorpus:
    """Seeded epochs of sentence chunks that each fill about one window.

    path: DocBins, or directories of them.
    batch_pieces: The number of pieces in a step, including padding.
    balance: A corpus's share of an epoch is proportional to its size to this power.
    written, alone, lower_case: The fractions of chunks given as raw text, as single sentences, and in lower case.
    upper_case: The fraction of sentences given in upper case.
    batch_sentences: If set, a step has this many single sentences, and `batch_pieces` is not used.
    entity_free: The fraction of the windows without an entity that an epoch retains.
    languages, noncommercial: See `read_corpora`.
    """

    def __init__(
        self,
        path: str | list[str] | None,
        seed: int,
        batch_pieces: int,
        balance: float,
        written: float,
        alone: float,
        lower_case: float,
        upper_case: float,
        batch_sentences: int = 0,
        entity_free: float = 1.0,
        languages: list[str] | None = None,
        noncommercial: bool = False,
    ) -> None:
        self.path, self.languages, self.noncommercial = path, languages, noncommercial
        rates = AugmentationRates(written, 1.0 if batch_sentences else alone, lower_case, upper_case)
        self.options = SamplingOptions(seed, balance, rates, entity_free, batch_pieces, batch_sentences)
        self._epoch_seeds = count(seed, _EPOCH_SEED_STRIDE)

    @cached_property
    def corpora(self) -> list[TrainingCorpus]:
        return read_corpora(self.path, "train", languages=self.languages, noncommercial=self.noncommercial)

    @cached_property
    def epoch_entity_counts(self) -> dict[str, float]:
        """The expected number of entities of each label in an epoch."""
        counts = defaultdict[str, float](float)
        for corpus, rate in zip(self.corpora, compute_sampling_rates(self.corpora, self.options.balance), strict=True):
            for entity in (entity for sentence in corpus.sentences for entity in sentence.entities):
                counts[entity.label] += rate
        return dict(counts)

    @property
    def labels(self) -> list[str]:
        return sorted(self.epoch_entity_counts)

    def __call__(self, nlp: Language) -> Iterator[Example]:
        """Yield a new epoch of Examples, marked for `uner.PlannedBatches.v1`. spaCy calls this for each epoch."""
        recognizer = get_recognizer(nlp)
        if not recognizer.labels:  # spaCy reads the labels from the first examples, before the tokenizer is loaded
            sentences = (sentence for corpus in self.corpora for sentence in corpus.sentences)
            by_label = {entity.label: sentence for sentence in sentences for entity in sentence.entities}
            yield from (make_example(nlp, [sentence], is_raw_text=False) for sentence in by_label.values())
            return
        options, batch_count = self.options._replace(seed=next(self._epoch_seeds)), 0.0
        sampler = ChunkSampler(self.corpora, list(recognizer.labels), options, recognizer.window_encoder)
        for pool in takewhile(lambda pool: pool.seed.startswith(f"{options.seed}/0/"), sampler.iter_pools()):
            for chunk, batch_fraction in sampler.sample_chunks(pool):
                example = make_example(nlp, chunk.sentences, is_raw_text=chunk.is_raw_text)
                example.reference.user_data[_BATCH_KEY] = int(batch_count + batch_fraction / 2)
                batch_count += batch_fraction
                yield example

    def create_sampler(self, recognizer: TransformerEntityRecognizer) -> ChunkSampler:
        return ChunkSampler(self.corpora, list(recognizer.labels), self.options, recognizer.window_encoder)


@registry.batchers("uner.PlannedBatches.v1")
def make_batcher() -> Callable[[Iterable[Example]], Iterable[list[Example]]]:
    """Group Examples into the batches that `uner.TrainCorpus.v1` marked."""

    def group_examples(examples: Iterable[Example]) -> Iterable[list[Example]]:
        return (list(batch) for _, batch in groupby(examples, lambda example: example.reference.user_data[_BATCH_KEY]))

    return group_examples


@registry.readers("uner.DevCorpus.v1")
class DevCorpus:
    """An equal sample of each dev set: half as gold tokens in context, and half as raw single sentences.

    max_words: The approximate size of the sample. `read_corpora` describes the other parameters.
    """

    def __init__(
        self,
        path: str | list[str] | None,
        max_words: int,
        languages: list[str] | None = None,
        noncommercial: bool = False,
    ) -> None:
        self.path, self.max_words, self.languages, self.noncommercial = path, max_words, languages, noncommercial

    @cached_property
    def corpora(self) -> list[TrainingCorpus]:
        return read_corpora(self.path, "dev", languages=self.languages, noncommercial=self.noncommercial)

    def __call__(self, nlp: Language) -> Iterator[Example]:
        for corpus in self.corpora:
            stride = ceil(corpus.word_count * len(self.corpora) / self.max_words)
            chunks = islice(chunk_documents(corpus.sentences, length=DEV_CHUNK_SENTENCES), 0, None, stride)
            for index, sentences in enumerate(chunks):
                if index % 2:
                    for sentence in sentences:
                        yield make_example(nlp, [detokenize_sentence(sentence, corpus.language)], is_raw_text=True)
                else:
                    yield make_example(nlp, sentences, is_raw_text=False)
