from collections import defaultdict
from itertools import product

import numpy as np
import pytest

from uner.evaluation.confidence import compute_expected_calibration_error
from uner.runtime.calibration import PlattScaler
from uner.runtime.viterbi import OUTSIDE_PRUNING_THRESHOLD, decode_spans, log_softmax


def get_spans(tags, boundary_mask):
    """None if the tags are ill-formed."""
    spans = []
    for index, tag in enumerate(tags):
        if tag % 2:
            spans.append((index, index + 1, tag // 2))
        elif tag:
            if boundary_mask[index] or not index or tags[index - 1] not in (tag - 1, tag):
                return None
            spans[-1] = (spans[-1][0], index + 1, spans[-1][2])
    return spans


@pytest.mark.parametrize("seed", range(80))
def test_decoding_equals_exhaustive_search(seed):
    random = np.random.default_rng(seed)
    length = random.integers(1, 6)
    logits = random.normal(scale=2, size=(length, 5))
    logits[random.random(length) < 0.15, 0] += 12
    boundary_mask, preset_entity_mask = random.random((2, length)) < 0.15
    probabilities = np.exp(log_softmax(logits))
    outside = preset_entity_mask | (probabilities[:, 0] >= OUTSIDE_PRUNING_THRESHOLD)
    sequences, masses = [], defaultdict(float)
    for tags in product(*([0] if closed else range(5) for closed in outside)):
        if (spans := get_spans(tags, boundary_mask)) is not None:
            sequences.append((probabilities[range(length), tags].prod(), spans))
            for span in spans:
                masses[span] += sequences[-1][0]
    total, best = sum(mass for mass, _ in sequences), max(sequences)[1]
    starts, ends, label_ids, marginals = decode_spans(
        logits, boundary_mask=boundary_mask, preset_entity_mask=preset_entity_mask
    )
    assert list(zip(starts, ends, label_ids, strict=True)) == best
    assert marginals.tolist() == pytest.approx([masses[span] / total for span in best])


@pytest.mark.parametrize("seed", range(10))
def test_concatenated_texts_decode_as_separate_ones(seed):
    random = np.random.default_rng(seed)
    texts = [random.normal(scale=3, size=(length, 7)) for length in random.integers(1, 30, size=8)]

    def decode(parts):
        boundary_mask = np.concatenate([np.arange(len(part)) == 0 for part in parts])
        masks = {"boundary_mask": boundary_mask, "preset_entity_mask": np.zeros_like(boundary_mask)}
        starts, ends, label_ids, marginals = decode_spans(np.concatenate(parts), **masks)
        return list(zip(ends - starts, label_ids, marginals, strict=True))

    assert decode(texts) == [span for text in texts for span in decode([text])]


def test_calibration_corrects_overconfidence():
    random = np.random.default_rng(0)
    probabilities = 1 / (1 + np.exp(-random.normal(3, 3, 8000)))
    is_correct = random.random(8000) < [PlattScaler(0.4, -0.5)(probability) for probability in probabilities]
    fitted = PlattScaler.fit(probabilities[:4000], is_correct[:4000])
    assert fitted == pytest.approx((0.4, -0.5), abs=0.1)
    assert compute_expected_calibration_error(list(zip(probabilities[4000:], is_correct[4000:], strict=True))) > 0.15
    assert (
        compute_expected_calibration_error(list(zip(map(fitted, probabilities[4000:]), is_correct[4000:], strict=True)))
        < 0.03
    )


def test_calibration_without_data_is_identity():
    assert PlattScaler.fit([], [])(0.8) == pytest.approx(0.8)
