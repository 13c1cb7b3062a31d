from math import comb
from random import Random

import numpy as np
import pytest

from uner.evaluation.bootstrap import BootstrapScorer, compute_mean_interval, pool_reports, run_permutation_test
from uner.runtime.metrics import Entity

PERSON, LOCATION = Entity(0, 1, "PER"), Entity(2, 3, "LOC")


def score_pairs(pairs):
    scorer = BootstrapScorer()
    for pair in pairs:
        scorer.add(*pair)
    return scorer.compute_scores()


def test_intervals_match_naive_bootstrap():
    random = Random(0)
    pairs = [
        (
            gold := [entity for entity in (PERSON, LOCATION) if random.random() < 0.5],
            gold if random.random() < 0.7 else [LOCATION],
        )
        for _ in range(200)
    ]
    intervals = score_pairs(pairs)["intervals"]
    for name, entities in {"micro": {PERSON, LOCATION}, "LOC": {LOCATION}}.items():
        counts = np.array(
            [(2 * len({*a} & {*b} & entities), len({*a} & entities) + len({*b} & entities)) for a, b in pairs]
        )
        totals = counts[np.random.default_rng(1).integers(200, size=(5000, 200))].sum(axis=1)
        assert intervals[name] == pytest.approx(np.quantile(totals[:, 0] / totals[:, 1], [0.025, 0.975]), abs=0.01)
    assert "ORG" not in intervals


def test_pool_weights_entities_and_mean_weights_sets():
    reports = [score_pairs([([PERSON], [PERSON])] * 30), score_pairs([([PERSON], [LOCATION])] * 10)]
    assert pool_reports(reports)["intervals"]["micro"] == [0.75, 0.75]
    assert compute_mean_interval([report["by_sentence"]["micro"] for report in reports]) == [0.5, 0.5]


def test_permutation_test_matches_sign_test():
    correct, incorrect = [PERSON], [LOCATION]
    result = run_permutation_test(
        [(correct, incorrect, correct)] * 12 + [(correct, correct, incorrect)] * 4 + [(correct, correct, correct)] * 84
    )
    assert result["difference"] == pytest.approx(0.08)
    assert result["p_value"] == pytest.approx(2 * sum(comb(16, k) for k in range(5)) / 2**16, abs=0.01)
    assert run_permutation_test([(correct, incorrect, incorrect)] * 5) == {
        "difference": 0,
        "interval": [0, 0],
        "p_value": 1,
    }
