"""Token pruning computes fewer pieces, and predicts the same entities in each backend and batch."""

import numpy as np
import pytest
import spacy
import torch

from uner.runtime.alignment import IGNORE_INDEX
from uner.runtime.collation import collate_rows
from uner.runtime.torch_backend.losses import label_pieces
from uner.runtime.windows import Window

TEXTS = ["we met Angela Merkel in Paris", "then", "我住在北京", "we visited Siemens and " * 60, "São Paulo , Paris"]
EXPECTED = [["Angela Merkel", "Paris"], [], ["北京"], ["Siemens"] * 60, ["São Paulo", "Paris"]]


def load_pipeline(directory, precision, pruning_threshold=0.01):
    config = {"components.ner.model.precision": precision, "components.ner.pruning_threshold": pruning_threshold}
    return spacy.load(directory, config=config)


def compute_logits(nlp, texts=TEXTS):
    return nlp.get_pipe("ner").predict(map(nlp.make_doc, texts)).logits


@pytest.mark.parametrize("precision", ["auto", "fp32"])
@pytest.mark.parametrize("pruning_threshold", [0.0, 0.01])
def test_entities_do_not_depend_on_batch_or_threshold(pruned_model_directory, precision, pruning_threshold):
    nlp = load_pipeline(pruned_model_directory, precision, pruning_threshold)
    assert [[entity.text for entity in doc.ents] for doc in nlp.pipe(TEXTS)] == EXPECTED
    logits = compute_logits(nlp)
    assert ((logits[:, 0] == 0).mean() > 0.5) == bool(pruning_threshold)
    np.testing.assert_allclose(logits, np.concatenate([compute_logits(nlp, [text]) for text in TEXTS]), atol=0.05)


def test_upper_layers_receive_only_retained_pieces(pruned_model_directory):
    nlp, row_counts = load_pipeline(pruned_model_directory, "fp32"), []
    for layer in nlp.get_pipe("ner").backend.classifier.encoder_modules.layers:
        for linear in (layer.key, layer.output):
            linear.register_forward_pre_hook(lambda _, inputs: row_counts.append(len(inputs[0])))
    nlp("we met Angela Merkel in Paris")
    assert row_counts == [8, 8, 8, 4, 4, 4, 4, 4, 4, 4]  # <s> and the three entity words; layer 1 retains all keys


def test_masking_equals_compaction(pruned_model_directory, monkeypatch):
    nlp = load_pipeline(pruned_model_directory, "fp32")
    expected = compute_logits(nlp)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)  # selects the code path of a GPU
    np.testing.assert_allclose(compute_logits(nlp), expected, atol=1e-4)


def test_piece_labels_cover_whole_tokens_and_ignore_context():
    windows = [
        Window(np.arange(7), np.array([2, 4]), np.zeros(2, int), retained_stop=5),
        Window(np.arange(4), np.array([1, 1, 2]), np.zeros(3, int), retained_stop=3),
    ]
    batch, ignored = collate_rows(windows, [[0, 1]], width_step=4), IGNORE_INDEX
    actual = label_pieces(windows, [[0, 1]], batch, np.array([1, 0, 3, 0, 0]))
    assert actual.tolist() == [ignored, ignored, 1, 1, 0, ignored, ignored, ignored, 1, 0, ignored, ignored]
