import numpy as np
import pytest
import spacy
import torch
from spacy.training import Example
from thinc.api import Adam

from uner.quantization.gptq import MAX_WEIGHT, quantize_weights
from uner.quantization.observers import QuantizationParameters
from uner.runtime import onnx_sessions

TEXTS = ["we met Angela Merkel in Paris", "我住在北京了", "then", "we visited Siemens and São Paulo today , " * 30]


def compute_logits(nlp):
    return nlp.get_pipe("ner").predict(map(nlp.make_doc, TEXTS)).logits


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "camembert", "distilbert"])
def test_graph_matches_torch(family, create_random_pipeline, quantize_pipeline):
    nlp = create_random_pipeline(family)
    expected = compute_logits(nlp)
    quantize_pipeline(nlp, TEXTS)
    assert 0 < np.abs(compute_logits(nlp) - expected).mean() < 0.05 * expected.std(axis=0).mean()


@pytest.mark.parametrize("drop_after", [1, 2, 5])
def test_pruned_graph_matches_torch(drop_after, create_random_pipeline, quantize_pipeline):
    nlp = create_random_pipeline("xlm-roberta", depth=5, halt_after=1, drop_after=drop_after)
    backend = nlp.get_pipe("ner").backend
    backend.pruning_threshold = 0.5
    for gate in backend.classifier.gates.values():  # each prunes a quarter of its pieces
        outputs, gate[3].bias.data[0] = [], 100
        hook = gate.register_forward_hook(lambda _, __, output, outputs=outputs: outputs.append(output))
        compute_logits(nlp)
        hook.remove()
        gate[3].bias.data -= torch.cat(outputs).quantile(0.25) + 1e-3
    expected = compute_logits(nlp)
    quantize_pipeline(nlp, TEXTS)
    actual = compute_logits(nlp)
    is_active = expected[:, 0] != 0
    assert 0.1 < is_active.mean() < 0.9
    assert (is_active == (actual[:, 0] != 0)).mean() > 0.9
    assert np.median(np.abs(actual - expected)[is_active]) < 0.1 * expected[is_active].std(axis=0).mean()


def test_gptq_beats_rounding_on_correlated_inputs():
    torch.manual_seed(0)
    inputs, weight = torch.randn(500, 8) @ torch.randn(8, 150) + 0.1 * torch.randn(500, 150), torch.randn(20, 150)

    def compute_error(covariance):
        parameters = QuantizationParameters(torch.zeros(150), torch.ones(150), 0, inputs.mean(0), covariance)
        quantized, scales, bias = quantize_weights(weight, torch.zeros(20), parameters)
        assert quantized.abs().max() <= MAX_WEIGHT
        return (inputs @ quantized.float() * scales + bias - inputs @ weight.T).std()

    assert compute_error(inputs.double().T.cov()) < compute_error(torch.eye(150)) / 2


def test_signed_weights_do_not_saturate(trained_directory):
    nlp = spacy.load(trained_directory)
    sessions, actual = nlp.get_pipe("ner").backend.sessions, compute_logits(nlp)
    sessions._sessions = dict.fromkeys(
        sessions._sessions, onnx_sessions._create_session(sessions.graph, 1, is_unsigned=True)
    )
    np.testing.assert_allclose(actual, compute_logits(nlp), atol=1e-4)
    assert 2 * 255 * MAX_WEIGHT < 2**15


def test_update_invalidates_graph(trained_directory, tmp_path):
    nlp = spacy.load(trained_directory)
    assert nlp("we visited Paris").ents[0].label_ == "LOC"
    example, optimizer = (
        Example.from_dict(nlp.make_doc("we visited Paris"), {"entities": [(11, 16, "PER")]}),
        Adam(0.01),
    )
    for _ in range(20):
        nlp.update([example], sgd=optimizer)
    nlp.to_disk(tmp_path)
    assert [pipeline("we visited Paris").ents[0].label_ for pipeline in (nlp, spacy.load(tmp_path))] == ["PER", "PER"]
