"""Each encoder family computes what transformers does, and is truncated and frozen, or refused."""

import numpy as np
import pytest
import spacy

from uner.runtime.torch_backend.architectures import BERT_FAMILIES

TEXTS = ["we met Angela Merkel in Paris", "我住在北京了", "then", "we visited Siemens and São Paulo today , " * 30]


def compute_logits(nlp):
    return nlp.get_pipe("ner").predict(map(nlp.make_doc, TEXTS)).logits


@pytest.mark.parametrize("family", BERT_FAMILIES)
def test_packed_forward_equals_transformers(create_random_pipeline, family):
    nlp = create_random_pipeline(family)
    actual = compute_logits(nlp)
    nlp.get_pipe("ner").backend.classifier.encoder_modules = None
    np.testing.assert_allclose(actual, compute_logits(nlp), atol=1e-3)


@pytest.mark.parametrize("family", ["xlm-roberta", "distilbert", "modernbert", "deberta-v2", "electra", "mpnet"])
def test_truncated_and_frozen_encoder_reloads(create_pipeline, save_random_encoder, family, tmp_path):
    nlp = create_pipeline(save_random_encoder(family, depth=4), layers=2, frozen=0.5, precision="bf16")
    backend = nlp.get_pipe("ner").backend
    layer_indices = {part for name in backend.optimizer.model_parameters for part in name.split(".") if part.isdigit()}
    assert layer_indices == {"1"}
    backend.classifier.head.weight.data.normal_()
    nlp.to_disk(tmp_path / "model")
    np.testing.assert_array_equal(compute_logits(spacy.load(tmp_path / "model")), compute_logits(nlp))


def test_freezing_shared_layers_is_refused(create_random_pipeline):
    with pytest.raises(ValueError, match=r"frozen=0\.5 is not supported for albert"):
        create_random_pipeline("albert", frozen=0.5).get_pipe("ner").backend.check_trainable(128)


def test_pruning_is_refused_for_other_families(create_random_pipeline):
    with pytest.raises(ValueError, match=r"Token pruning supports .* got mpnet"):
        create_random_pipeline("mpnet", depth=4, halt_after=1)
