import shutil
from random import Random

import numpy as np
import pytest
import torch

from uner.data.sentence import Sentence
from uner.runtime.metrics import Entity
from uner.runtime.torch_backend.losses import Distillation, compute_distillation_loss
from uner.training.chunks import ChunkSampler, SamplingOptions
from uner.training.dataset import BatchDataset
from uner.training.distillation import Teacher, TeacherOptions, build_transfer_corpora
from uner.training.files import read_corpora
from uner.training.sampling import AugmentationRates, TrainingCorpus, compute_sampling_rates
from uner.training.transfer_text import read_transfer_text, replace_mentions

LINES = ["we met Angela Merkel in Paris.", "we visited Siemens today", "🙂", "then <b>Siemens</b> visited São Paulo"]


@pytest.fixture
def teacher(nlp, model_directory, tmp_path, monkeypatch):
    monkeypatch.setattr("uner.training.distillation.load_run_metadata", lambda _: {"weights": "digest"})
    return Teacher(shutil.copytree(model_directory, tmp_path / "model"), nlp.get_pipe("ner").labels)


@pytest.fixture
def text_path(tmp_path):
    (path := tmp_path / "text.txt").write_text("\r\n\r\n".join(LINES * 50), encoding="utf-8-sig")
    return path


def test_gradient_is_that_of_scaled_kl_divergence():
    torch.manual_seed(0)
    logits, teacher_logits = torch.randn(4, 5, requires_grad=True), torch.randn(4, 5)
    teacher_logits[3] = torch.nan
    compute_distillation_loss(logits, teacher_logits, Distillation(temperature=2.0, weight=0.5)).backward()
    expected = 0.5 * 2.0 * ((logits / 2).softmax(1) - (teacher_logits / 2).softmax(1))
    expected[3] = 0
    torch.testing.assert_close(logits.grad, expected)


def test_teacher_labels_text_once(teacher, text_path):
    sentences = read_transfer_text(text_path)
    labelled = teacher.label_sentences(sentences)
    assert [sentence.text for sentence in labelled] == LINES * 50
    assert [[item.get_span_text(start, end) for start, end, _ in item.entities] for item in labelled[:4]] == [
        ["Angela Merkel", "Paris"],
        ["Siemens"],
        [],
        ["Siemens", "São Paulo"],
    ]
    shutil.rmtree(teacher.model_directory)
    assert Teacher(teacher.model_directory, teacher.labels).label_sentences(sentences) == labelled


def test_batches_align_teacher_logits_with_tokens(nlp, teacher, text_path, converted_sample):
    corpora = read_corpora(str(converted_sample.docbins), "train")
    transfer_corpora = build_transfer_corpora(teacher, TeacherOptions(2, 1, 0.2, 0), corpora, [text_path])
    rates = compute_sampling_rates(corpora + transfer_corpora, 0.5)
    assert rates[:-1] == compute_sampling_rates(corpora, 0.5)
    assert rates[-1] * transfer_corpora[0].word_count == pytest.approx(0.2 * sum(item.word_count for item in corpora))
    options = SamplingOptions(0, 0.5, AugmentationRates(0.5, 0.2, 0.2, 0.1), 1.0, 10**5, 0)
    sampler = ChunkSampler(
        corpora + transfer_corpora, list(teacher.labels), options, nlp.get_pipe("ner").window_encoder
    )
    ((_, tag_ids, _, logits),) = next(BatchDataset(sampler, is_packed=True).iter_batches()).micro_batches
    has_logits = ~np.isnan(logits[:, 0])
    assert 0.05 < has_logits[tag_ids >= 0].mean() < 0.3
    assert (tag_ids[has_logits] > 0).any()
    np.testing.assert_equal(logits[has_logits].argmax(1), tag_ids[has_logits])


def test_mentions_are_replaced_within_label_and_script():
    def build_sentence(text, end, label):
        words = tuple(text.split())
        return Sentence(words, (True,) * (len(words) - 1) + (False,), (Entity(0, end, label),) if end else ())

    rows = [
        ("Ana Silva ran", 2, "PER"),
        ("Bo sat", 1, "PER"),
        ("Иван ел", 1, "PER"),
        ("Oslo is", 1, "LOC"),
        ("no", 0, ""),
    ]
    (replaced,) = replace_mentions([TrainingCorpus("xx", [build_sentence(*row) for row in rows] * 20)], Random(0))
    assert {item.text for item in replaced} == {
        "Ana Silva ran",
        "Bo ran",
        "Ana Silva sat",
        "Bo sat",
        "Иван ел",
        "Oslo is",
    }
