import copy
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import spacy
import torch
from spacy.tokens import Doc
from spacy.training import Example
from thinc.api import Adam
from transformers import BertConfig, BertModel, BertTokenizer

from uner.runtime.alignment import IGNORE_INDEX, align_gold_tags, score_examples
from uner.runtime.torch_backend.hardware import disable_cudnn_attention
from uner.runtime.torch_backend.optimizer import LEARN_RATE_FACTORS, FusedAdamW


def make_example(nlp):
    return Example.from_dict(nlp.make_doc("in Oslo"), {"entities": [(3, 7, "LOC")]})


def test_gold_tags_align_by_characters_and_ignore_unannotated(nlp):
    gold = Doc(nlp.vocab, words=["在", "北京大学", "好"], spaces=[False] * 3, ents=["O", "B-ORG", None])
    example = Example(nlp.make_doc(gold.text), gold)
    assert align_gold_tags(example, list(range(6)), ["PER", "ORG"]).tolist() == [0, 3, 4, 4, 4, IGNORE_INDEX]
    example.predicted.ents = [example.predicted.char_span(1, 5, "ORG"), example.predicted.char_span(5, 6, "PER")]
    assert score_examples([example])["ents_f"] == 1
    with pytest.raises(ValueError, match="label ORG"):
        align_gold_tags(example, [0], ["PER"])


def test_optimizer_equals_adamw_with_clipping(create_pipeline, tiny_encoder):
    model = create_pipeline(tiny_encoder, layers=1, precision="fp32").get_pipe("ner").backend.classifier
    reference_model, optimizer = copy.deepcopy(model), FusedAdamW(model)
    groups = [
        {
            "params": [weight],
            "lr": 0.01 * LEARN_RATE_FACTORS[name.partition(".")[0]],
            "weight_decay": 0.1 * (weight.dim() > 1),
        }
        for name, weight in reference_model.named_parameters()
    ]
    reference = torch.optim.AdamW(groups)
    for scale in (10, 1e-4, 3):
        for weight, reference_weight in zip(model.parameters(), reference_model.parameters(), strict=True):
            if weight.requires_grad:
                weight.grad = scale * torch.randn_like(weight)
                reference_weight.grad = weight.grad.clone()
        optimizer.configure(Adam(L2=0.1, grad_clip=1.0), 0.01)
        optimizer.step()
        torch.nn.utils.clip_grad_norm_(reference_model.parameters(), 1.0)
        reference.step()
    torch.testing.assert_close(model.state_dict(), reference_model.state_dict(), atol=1e-4, rtol=1e-4)


def test_frozen_layers_are_the_lowest(create_pipeline, tiny_encoder):
    trained = create_pipeline(tiny_encoder, frozen=0.5).get_pipe("ner").backend.optimizer.model_parameters
    assert {name.split(".")[3] for name in trained if not name.startswith("head.")} == {"3", "4", "5"}


def test_layers_above_depth_adds_no_layers(create_pipeline, tiny_encoder):
    assert (
        create_pipeline(tiny_encoder, layers=12).get_pipe("ner").backend.classifier.encoder.config.num_hidden_layers
        == 6
    )


def test_cpu_training_uses_fast_dropout(create_pipeline, tiny_encoder):
    nlp = create_pipeline(tiny_encoder)
    example = make_example(nlp)
    with torch.profiler.profile() as profile:
        nlp.update([example], drop=0.1)
    called = {event.name for event in profile.events()}
    assert "aten::random_" in called
    assert "aten::bernoulli_" not in called


def test_no_kernels_are_fetched_from_the_hub(create_pipeline, tiny_encoder, trained_directory, monkeypatch):
    requests = []
    monkeypatch.setattr(
        "transformers.integrations.hub_kernels._kernels_kernelize", lambda *_, **how: requests.append(how)
    )
    for nlp in (create_pipeline(tiny_encoder), spacy.load(trained_directory)):
        nlp.update([make_example(nlp)], drop=0.1)
    assert requests == []


def test_cudnn_setting_is_restored_under_threads():
    def get_cudnn_setting(_):
        with disable_cudnn_attention():
            time.sleep(0.001)
            return torch.backends.cuda.cudnn_sdp_enabled()

    with ThreadPoolExecutor(4) as threads:
        assert not any(threads.map(get_cudnn_setting, range(40)))
    assert torch.backends.cuda.cudnn_sdp_enabled()


def test_wordpiece_encoder_trains_and_reloads(create_pipeline, tmp_path):
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "in", "Os", "##lo", "北", "京"]
    BertTokenizer({piece: index for index, piece in enumerate(pieces)}, do_lower_case=False).save_pretrained(tmp_path)
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=10, hidden_size=32, num_hidden_layers=1, num_attention_heads=2)).save_pretrained(
        tmp_path
    )
    nlp, optimizer = create_pipeline(tmp_path), Adam(2e-3)
    example = Example.from_dict(nlp.make_doc("in Oslo in 北京"), {"entities": [(3, 7, "LOC"), (11, 13, "LOC")]})
    for _ in range(40):
        nlp.update([example], sgd=optimizer, drop=0.1)
    nlp.to_disk(tmp_path / "model")
    assert [entity.text for entity in spacy.load(tmp_path / "model")(example.text).ents] == ["Oslo", "北京"]


def test_non_finite_gradient_raises_and_leaves_weights_unchanged(create_pipeline, tiny_encoder):
    nlp = create_pipeline(tiny_encoder, layers=1)
    ner = nlp.get_pipe("ner")
    ner.update([make_example(nlp)])
    ner.backend.classifier.head.bias.grad[0] = torch.inf
    with pytest.raises(FloatingPointError, match="not finite"):
        ner.finish_update(Adam(0.01))
    assert not ner.backend.classifier.head.weight.any()


def test_fp16_lowers_loss_scale_on_overflow_and_then_trains(create_pipeline, tiny_encoder):
    nlp = create_pipeline(tiny_encoder, layers=1, precision="fp16")
    loss_scale, optimizer = nlp.get_pipe("ner").backend.optimizer.loss_scale.fill_(2**30), Adam(2e-3)
    for _ in range(40):
        nlp.update([make_example(nlp)], sgd=optimizer)
    assert 1 < loss_scale < 2**28
    assert [entity.text for entity in nlp("in Oslo").ents] == ["Oslo"]
