import json
from collections import Counter
from dataclasses import replace
from itertools import islice
from random import Random

import numpy as np
import pytest

from uner.data.docbin import write_docbin
from uner.data.sentence import Sentence
from uner.runtime.alignment import align_gold_tags
from uner.runtime.metrics import Entity
from uner.runtime.paragraphs import extract_paragraphs
from uner.training.corpus import TrainCorpus, make_example
from uner.training.dataset import BatchDataset
from uner.training.features import featurize_chunks
from uner.training.files import read_corpora
from uner.training.sampling import (
    AugmentationRates,
    SentenceChunk,
    TrainingCorpus,
    augment_chunk,
    compute_sampling_rates,
    sample_epoch,
)


@pytest.fixture(scope="module")
def corpora(converted_sample):
    return read_corpora(str(converted_sample.docbins), "train")


@pytest.fixture(scope="module")
def sampler(nlp, converted_sample):
    corpus = TrainCorpus(str(converted_sample.docbins), 0, 512, 0.5, 0.5, 0.2, 0.2, 0.1)
    return corpus.create_sampler(nlp.get_pipe("ner"))


def test_unbalanced_epoch_contains_each_sentence_once(corpora):
    actual = Counter(item for _, sentences in sample_epoch(corpora, balance=1, rng=Random(0)) for item in sentences)
    assert actual == Counter(sentence for corpus in corpora for sentence in corpus.sentences)


def test_balance_upsamples_small_corpora_and_preserves_epoch_size(corpora):
    small, large = (TrainingCorpus("xx", corpora[0].sentences * count) for count in (1, 4))
    assert compute_sampling_rates([small, large], 0.5) == pytest.approx([5 / 3, 5 / 6])


def test_epoch_entity_counts_match_sampling(corpora, tmp_path):
    write_docbin(tmp_path / "a_train.spacy", corpora[0].sentences[:30])
    write_docbin(tmp_path / "b_train.spacy", corpora[1].sentences)
    corpus = TrainCorpus(str(tmp_path), 0, 512, 0.1, 0, 0, 0, 0)
    chunks = (chunk for seed in range(500) for _, chunk in sample_epoch(corpus.corpora, balance=0.1, rng=Random(seed)))
    counts = Counter(entity.label for chunk in chunks for sentence in chunk for entity in sentence.entities)
    assert corpus.epoch_entity_counts == pytest.approx(
        {label: count / 500 for label, count in counts.items()}, rel=0.05
    )


def test_augmentation_produces_each_form_and_preserves_entities(corpora):
    rng, rates = Random(0), AugmentationRates(0.5, 0.5, 0.3, 0.3)
    epoch = sample_epoch(corpora, balance=1, rng=rng)
    chunks = [augment_chunk(sentences, corpora[index].language, rates, rng) for index, sentences in epoch]
    sentences = [sentence for chunk in chunks for sentence in chunk.sentences]
    assert len({(chunk.is_raw_text, chunk.without_context) for chunk in chunks}) == 4
    assert any(sentence.text.islower() for sentence in sentences)
    assert any(sentence.text.isupper() for sentence in sentences)
    assert [len(item.entities) for item in sentences] == [len(item.entities) for _, chunk in epoch for item in chunk]


def test_training_features_equal_inference_features(nlp, sampler):
    ner = nlp.get_pipe("ner")
    words = ("<b>", "Ann", "</b>", "\n\n", "M&uuml;ller", "😀", *["Paris"] * 200, ".")
    markup = Sentence(words, (True,) * (len(words) - 1) + (False,), (Entity(1, 2, "PER"), Entity(4, 5, "PER")))
    chunks = [chunk for chunk, _ in sampler.sample_chunks(next(sampler.iter_pools()))]
    chunks += [SentenceChunk([markup], is_raw_text) for is_raw_text in (False, True)]
    expected_windows, expected_tag_ids = [], []
    for chunk in chunks:
        example = make_example(nlp, chunk.sentences, is_raw_text=chunk.is_raw_text)
        paragraphs = extract_paragraphs(example.predicted)
        expected_windows += ner.window_encoder.encode_paragraphs(paragraphs)
        token_indices = [index for paragraph in paragraphs for index in paragraph.token_indices]
        expected_tag_ids += align_gold_tags(example, token_indices, ner.labels).tolist()
    actual = featurize_chunks(chunks, ner.labels, ner.window_encoder)
    np.testing.assert_equal([tuple(item.window) for item in actual], list(map(tuple, expected_windows)))
    assert [tag_id for item in actual for tag_id in item.tag_ids] == expected_tag_ids
    word_count = sum(len(sentence.words) for chunk in chunks for sentence in chunk.sentences)
    assert sum(item.word_count for item in actual) == pytest.approx(word_count)


@pytest.mark.filterwarnings("ignore:.*fork", "ignore:This DataLoader will create")
def test_batches_do_not_depend_on_skipping_or_workers(sampler):
    dataset = BatchDataset(sampler, is_packed=True, has_fixed_shape=True)
    expected = list(islice(dataset.iter_batches(), 70))
    np.testing.assert_equal(list(islice(dataset.iter_batches(skip=25, worker_count=2), 45)), expected[25:])
    assert {batch.micro_batches[0].inputs.input_ids.shape for batch in expected} == {(4, 128)}


def test_entity_free_drops_only_windows_without_an_entity(nlp, corpora, tmp_path):
    positives = [sentence for sentence in corpora[0].sentences if sentence.entities]
    negatives = [replace(sentence, entities=()) for sentence in positives]
    write_docbin(tmp_path / "train.spacy", positives + negatives * 3)

    def measure_epoch(entity_free):
        corpus = TrainCorpus(str(tmp_path), 0, 512, 1, 0, 1, 0, 0, entity_free=entity_free)
        sampler = corpus.create_sampler(nlp.get_pipe("ner"))
        chunks = (chunk for pool in islice(sampler.iter_pools(), 5) for chunk, _ in sampler.sample_chunks(pool))
        counts = Counter(bool(chunk.sentences[0].entities) for chunk in chunks)
        assert counts[True] == 5 * len(positives)
        return counts[False] / counts[True], sampler.epoch_steps

    ratios, step_counts = np.transpose(list(map(measure_epoch, (1, 1 / 3, 0))))
    assert ratios == pytest.approx([3, 1, 0], abs=0.25)
    assert step_counts / step_counts[0] == pytest.approx([1, 1 / 2, 1 / 4], abs=0.01)


def test_language_and_licence_come_from_manifest(corpora, tmp_path):
    entries = {"en_web": {"language": "pt", "noncommercial": False}, "wiki": {"language": "he", "noncommercial": True}}
    for name in (*entries, "de_unlisted"):
        write_docbin(tmp_path / f"{name}-ud-train.spacy", corpora[0].sentences)
    manifest = {"format": 1, "corpora": {name: {"train": entry} for name, entry in entries.items()}}
    (tmp_path / "converted.json").write_text(json.dumps(manifest))

    def read_languages(**options):
        return [corpus.language for corpus in read_corpora(str(tmp_path), "train", **options)]

    assert read_languages() == ["xx", "pt"]
    assert read_languages(noncommercial=True) == ["xx", "pt", "he"]
    assert read_languages(languages=["de", "da"]) == ["de", "da"]
